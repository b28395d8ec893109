// wideprof export: a profile in another tool's format.
#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "exporters/folded/folded.h"
#include "userspace/base/file.h"
#include "userspace/cli/profile_input.h"
#include "userspace/cli/reading_commands.h"

namespace wideprof {
namespace {

class ExportCommand : public Command {
 public:
  std::string Name() const override { return "export"; }
  std::string Summary() const override {
    return "Convert dumps for other tools, such as flame graphs";
  }
  std::vector<Flag> Flags() override {
    return input_.FlagsAnd({
        {"-f,--format", "FORMAT", "folded (default: from the extension of -o)", &format_},
        {"-o,--output", "OUT", "The file to write, or - for stdout", &output_},
    });
  }

  absl::StatusOr<int> Run() override {
    RETURN_IF_ERROR(CheckFlags());
    ASSIGN_OR_RETURN(const LoadedProfile loaded, input_.LoadWithNames());
    if (loaded.file_count > 1 && loaded.event.frequency_hz == 0 &&
        FoldsToSampleCounts(loaded.event)) {
      PrintNotice("the dumps differ in rate, so their sample counts are not comparable");
    }
    Fd file;
    if (output_ != "-") {
      ASSIGN_OR_RETURN(file, OpenFile(output_, O_WRONLY | O_CREAT | O_TRUNC, 0666));
    }
    const absl::Status written = WriteFolded(loaded.profile, [&](absl::string_view text) {
      return WriteAll(file.valid() ? file.get() : STDOUT_FILENO, text);
    });
    RETURN_IF_ERROR(
        WithContext(written, absl::StrCat("can't write ", file.valid() ? output_ : "the result")));
    return 0;
  }

 private:
  absl::Status CheckFlags() const {
    if (format_.empty() && !absl::EndsWithIgnoreCase(output_, ".folded")) {
      return absl::InvalidArgumentError("choose a format with -f folded, or -o NAME.folded");
    }
    if (!format_.empty() && !absl::EqualsIgnoreCase(format_, "folded")) {
      return absl::InvalidArgumentError(absl::StrCat("-f takes folded, not \"", format_, "\""));
    }
    for (const std::string& path : input_.Paths()) {
      if (std::error_code absent; std::filesystem::equivalent(path, output_, absent)) {
        return absl::InvalidArgumentError(
            absl::StrCat("-o ", output_, " would overwrite the dump that is being read"));
      }
    }
    return absl::OkStatus();
  }

  ProfileInput input_;
  std::string format_;
  std::string output_ = "-";
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace wideprof
