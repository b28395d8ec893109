#include "userspace/cli/command.h"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

std::string program_name;

void AddFlag(CLI::App& parser, const Flag& flag) {
  if (auto* const* on = std::get_if<bool*>(&flag.value)) {
    parser.add_flag(flag.names, **on, flag.help);
  } else if (auto* const* text = std::get_if<std::string*>(&flag.value)) {
    parser.add_option(flag.names, **text, flag.help)
        ->type_name(flag.value_name)
        ->default_str(**text);
  } else {
    auto& values = *std::get<std::vector<std::string>*>(flag.value);
    CLI::Option* option =
        parser.add_option(flag.names, values, flag.help)->type_name(flag.value_name);
    if (option->nonpositional()) option->allow_extra_args(false);
  }
}

int Fail(const absl::Status& status) {
  PrintNotice(status.message());
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return 2;
    case absl::StatusCode::kPermissionDenied:
      return 3;
    case absl::StatusCode::kResourceExhausted:
      return 4;
    default:
      return 1;
  }
}

}  // namespace

int RunProgram(const std::string& name, const std::string& summary,
               const std::vector<std::unique_ptr<Command>>& commands, int argc, char** argv) {
  program_name = name;
  CLI::App app(summary, name);
  app.set_version_flag("--version", name + " " WIDEPROF_VERSION);
  app.require_subcommand(0, 1);
  for (const auto& command : commands) {
    CLI::App& parser = *app.add_subcommand(command->Name(), command->Summary());
    for (const Flag& flag : command->Flags()) {
      AddFlag(parser, flag);
      // From its first word on, the flags are the command's own.
      if (flag.names == "COMMAND") parser.positionals_at_end();
    }
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    return Fail(absl::InvalidArgumentError(
        absl::StrCat(error.what(), ". See ", name, " ",
                     chosen.empty() ? "" : chosen[0]->get_name() + " ", "--help")));
  }
  for (const auto& command : commands) {
    if (!app.got_subcommand(command->Name())) continue;
    const absl::StatusOr<int> status = command->Run();
    return status.ok() ? *status : Fail(status.status());
  }
  std::fputs(app.help().c_str(), stderr);
  return 2;
}

void PrintNotice(absl::string_view text) {
  absl::FPrintF(stderr, "%s: %s\n", program_name, Printable(text));
}

absl::StatusOr<int> PrintResult(absl::string_view text) {
  RETURN_IF_ERROR(WithContext(WriteAll(STDOUT_FILENO, text), "can't write the result"));
  return 0;
}

}  // namespace wideprof
