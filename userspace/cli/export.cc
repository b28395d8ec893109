// wideprof export: a profile in another tool's format.
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "exporters/dump/profile_writer.h"
#include "exporters/folded/folded.h"
#include "exporters/otlp/otlp.h"
#include "exporters/pprof/writer.h"
#include "userspace/cli/html_output.h"
#include "userspace/cli/output_file.h"
#include "userspace/cli/profile_input.h"
#include "userspace/cli/push_flags.h"
#include "userspace/cli/reading_commands.h"

namespace wideprof {
namespace {

absl::Status ExportFolded(const LoadedProfile& loaded, WritePiece write) {
  if (loaded.file_count > 1 && loaded.event.frequency_hz == 0 &&
      FoldsToSampleCounts(loaded.event)) {
    PrintNotice("the dumps differ in rate, so their sample counts are not comparable");
  }
  return WriteFolded(loaded.profile, write);
}

absl::Status ExportPprof(const LoadedProfile& loaded, WritePiece write) {
  return write(WritePprof(loaded.profile));
}

absl::Status ExportRawPprof(const LoadedProfile& loaded, WritePiece write) {
  return write(WritePprof(loaded.profile, {.raw = true}));
}

absl::Status ExportOtlp(const LoadedProfile& loaded, WritePiece write) {
  return write(EncodeOtlp(loaded.profile, loaded.profile.samples));
}

absl::Status ExportDump(const LoadedProfile& loaded, WritePiece write) {
  for (const Sample& sample : loaded.profile.samples) {
    if (sample.count != 1) {
      return absl::FailedPreconditionError("a dump holds single samples, and this input has sums");
    }
  }
  return ProfileWriter::WriteWhole(loaded.profile, write);
}

struct Format {
  const char* name;
  const char* extensions;  // with spaces between
  absl::StatusOr<LoadedProfile> (ProfileInput::*load)() const;
  absl::Status (*write)(const LoadedProfile&, WritePiece);
  bool is_text = false;  // and so may go to a terminal
};

constexpr Format kFormats[] = {
    {"folded", ".folded .collapsed", &ProfileInput::LoadWithNames, ExportFolded, /*is_text=*/true},
    {"pprof", ".pprof .pprof.gz .pb.gz", &ProfileInput::LoadAllEventsWithNames, ExportPprof},
    {"otlp", ".otlp", &ProfileInput::LoadAllEventsWithNames, ExportOtlp},
    {"html", ".html .htm", &ProfileInput::LoadAllEventsWithNames, ExportHtml},
    {"wprof", ".wprof", &ProfileInput::LoadAllEventsWithNames, ExportDump},
};

std::string FormatNames() {
  return absl::StrJoin(kFormats, "|",
                       [](std::string* text, const Format& format) { *text += format.name; });
}

absl::StatusOr<Format> ChooseFormat(absl::string_view name, absl::string_view output) {
  for (const Format& format : kFormats) {
    if (absl::EqualsIgnoreCase(name, format.name)) return format;
    for (const absl::string_view extension : absl::StrSplit(format.extensions, ' ')) {
      if (name.empty() && absl::EndsWithIgnoreCase(output, extension)) return format;
    }
  }
  return absl::InvalidArgumentError(
      name.empty() ? absl::StrCat("choose a format with -f ", FormatNames(), ", or -o NAME.FORMAT")
                   : absl::StrCat("-f takes ", FormatNames(), ", not \"", name, "\""));
}

class ExportCommand : public Command {
 public:
  std::string Name() const override { return "export"; }
  std::string Summary() const override {
    return "Convert dumps for other tools, such as flame graphs";
  }
  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = input_.FlagsAnd({
        {"-f,--format", "FORMAT", FormatNames() + " (default: from the extension of -o)", &format_},
        {"-o,--output", "OUT", "The file to write, or - for stdout", &output_},
        {"--raw", "", "With pprof and otlp: leave the naming of functions to the reader", &raw_},
    });
    push_.AppendTo(flags);
    return flags;
  }

  absl::StatusOr<int> Run() override {
    if (push_.is_given()) return Push();
    ASSIGN_OR_RETURN(Format format, ChooseFormat(format_, output_));
    if (raw_) {
      if (format.write != ExportPprof && format.write != ExportOtlp) {
        return absl::InvalidArgumentError("--raw goes with -f pprof or -f otlp");
      }
      format.load = &ProfileInput::Load;
      if (format.write == ExportPprof) format.write = ExportRawPprof;
    }
    RETURN_IF_ERROR(CheckOutputIsNoInput(output_, input_.Paths()));
    if (!format.is_text && output_ == "-" && isatty(STDOUT_FILENO)) {
      return absl::InvalidArgumentError(
          absl::StrCat(format.name, " is not for a terminal: name a file with -o"));
    }
    ASSIGN_OR_RETURN(const LoadedProfile loaded, (input_.*format.load)());
    RETURN_IF_ERROR(WriteOutput(
        output_, [&](WritePiece write) { return format.write(loaded, write); },
        /*is_dump=*/format.write == ExportDump));
    return 0;
  }

 private:
  absl::StatusOr<int> Push() const {
    ASSIGN_OR_RETURN(push::Receiver receiver, push_.ParseReceiver(format_));
    ASSIGN_OR_RETURN(const int64_t timeout_ns, push_.ParseTimeoutNs());
    if (output_ != "-") return absl::InvalidArgumentError("give only one of --push and -o");
    ASSIGN_OR_RETURN(LoadedProfile loaded, raw_ ? input_.Load() : input_.LoadAllEventsWithNames());
    return PushAndReport(std::move(receiver), timeout_ns, std::move(loaded.profile));
  }

  ProfileInput input_;
  PushFlags push_;
  bool raw_ = false;
  std::string format_;
  std::string output_ = "-";
};

}  // namespace

std::unique_ptr<Command> MakeExportCommand() { return std::make_unique<ExportCommand>(); }

}  // namespace wideprof
