#include <CLI/CLI.hpp>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/cli/command.h"
#include "userspace/cli/host_commands.h"
#include "userspace/cli/reading_commands.h"

namespace wideprof {
namespace {

std::vector<std::unique_ptr<Command>> MakeCommands() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(MakeRecordCommand());
  commands.push_back(MakeReportCommand());
  commands.push_back(MakeInfoCommand());
  commands.push_back(MakeExportCommand());
  commands.push_back(MakeStatCommand());
  commands.push_back(MakeTopCommand());
  commands.push_back(MakeDoctorCommand());
  return commands;
}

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

int Main(int argc, char** argv) {
  CLI::App app("Shows where a Linux machine spends its cycles.", "wideprof");
  app.set_version_flag("--version", "wideprof " WIDEPROF_VERSION);
  app.require_subcommand(0, 1);
  const std::vector<std::unique_ptr<Command>> commands = MakeCommands();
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
        absl::StrCat(error.what(), ". See wideprof ",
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

}  // namespace

void PrintNotice(absl::string_view text) {
  absl::FPrintF(stderr, "wideprof: %s\n", Printable(text));
}

}  // namespace wideprof

int main(int argc, char** argv) { return wideprof::Main(argc, argv); }
