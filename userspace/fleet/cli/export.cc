// wideprof-fleet export: a selection in another tool's format.
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "exporters/folded/folded.h"
#include "exporters/html/html.h"
#include "exporters/pprof/writer.h"
#include "userspace/cli/output_file.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {
namespace {

struct SelectionFormat {
  const char* name;
  const char* other_extension;
  double min_share;
  absl::Status (*write)(const Profile&, WritePiece);
};

constexpr SelectionFormat kFormats[] = {
    {"folded", ".collapsed", 0, WriteFolded},
    {"pprof", ".pb.gz", 0,
     [](const Profile& profile, WritePiece write) { return write(WritePprof(profile)); }},
    {"html", ".htm", 1e-4,
     [](const Profile& profile, WritePiece write) {
       return WriteHtml(
           {.profile = &profile, .title = profile.header.target, .notices = DescribeGaps(profile)},
           write);
     }},
};

class ExportCommand : public Command {
 public:
  std::string Name() const override { return "export"; }
  std::string Summary() const override {
    return "Sum a selection into a flame graph or a pprof file";
  }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd(selection_.FlagsAnd({
        {"-f,--format", "FORMAT", "folded, pprof or html (default: from the extension of -o)",
         &format_},
        {"-o,--output", "OUT", "The file to write, or - for stdout", &output_},
        {"--min-share", "SHARE",
         "Sum smaller call paths as [other] (default: 0.0001 for html, else 0)", &min_share_},
        {"--lines", "", "Keep each instruction, with its file and line; slower", &lines_},
    }));
  }

  absl::StatusOr<int> Run() override {
    RETURN_IF_ERROR(store_.Load().status());
    ASSIGN_OR_RETURN(const Selection selection, selection_.Parse());
    ASSIGN_OR_RETURN(const SelectionFormat format, ChooseFormat());
    ProfileOptions options = {format.min_share, lines_};
    if (!min_share_.empty() && (lines_ || !absl::SimpleAtod(min_share_, &options.min_share))) {
      return absl::InvalidArgumentError("--min-share takes a number from 0 to 1, and no --lines");
    }
    if (format.write != WriteFolded && output_ == "-" && isatty(STDOUT_FILENO)) {
      return absl::InvalidArgumentError(
          absl::StrCat(format.name, " is not for a terminal: name a file with -o"));
    }
    ASSIGN_OR_RETURN(const auto engine, Engine::Open(store_.folder()));
    ASSIGN_OR_RETURN(const SelectedProfile selected, engine->ProfileOf(selection, options));
    if (selected.all.samples == 0) {
      if (output_ != "-") return absl::NotFoundError("no sample matches the selection");
      PrintNotice("no sample matches the selection");
    }
    RETURN_IF_ERROR(WriteOutput(
        output_, [&](WritePiece write) { return format.write(selected.profile, write); }));
    return 0;
  }

 private:
  absl::StatusOr<SelectionFormat> ChooseFormat() const {
    for (const SelectionFormat& format : kFormats) {
      if (format_.empty() ? absl::EndsWithIgnoreCase(output_, absl::StrCat(".", format.name)) ||
                                absl::EndsWithIgnoreCase(output_, format.other_extension)
                          : absl::EqualsIgnoreCase(format_, format.name)) {
        return format;
      }
    }
    return absl::InvalidArgumentError(
        "choose a format with -f folded|pprof|html, or -o NAME.FORMAT");
  }

  StoreFlags store_;
  SelectionFlags selection_;
  std::string format_;
  std::string output_ = "-";
  std::string min_share_;
  bool lines_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace wideprof::fleet
