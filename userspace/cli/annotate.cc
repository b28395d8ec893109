// wideprof annotate: a function's source lines with their shares.
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/analysis/annotation.h"
#include "userspace/analysis/call_graph.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/cli/json_output.h"
#include "userspace/cli/profile_input.h"
#include "userspace/cli/reading_commands.h"
#include "userspace/cli/text_table.h"
#include "userspace/symbolize/source_files.h"

namespace wideprof {
namespace {

constexpr uint32_t kContextLines = 3;

std::string FormatListing(const AnnotatedFile& file, const std::vector<std::string>& source,
                          double whole) {
  std::map<uint32_t, const AnnotatedLine*> shown;
  for (const AnnotatedLine& line : file.lines) {
    shown[line.line] = &line;
    if (line.line == 0 || line.line > source.size()) continue;
    const uint32_t last = std::min<size_t>(line.line + kContextLines, source.size());
    for (uint32_t near = std::max(line.line, kContextLines + 1) - kContextLines; near <= last;) {
      shown.try_emplace(near++, nullptr);
    }
  }
  const auto share = [&](uint64_t weight) { return weight ? FormatPercent(weight / whole) : ""; };
  std::string text = "  Self   Total    Line\n";
  uint32_t previous = 0;
  for (const auto& [number, line] : shown) {
    if (previous != 0 && number > previous + 1 && !source.empty())
      text += "                   ...\n";
    previous = number;
    const absl::string_view code = number == 0               ? "(code of no one line)"
                                   : number <= source.size() ? source[number - 1].c_str()
                                                             : "";
    absl::StrAppendFormat(&text, "%6s  %6s  %6d%s%s\n", line ? share(line->self) : "",
                          line ? share(line->total) : "", number, code.empty() ? "" : "  ",
                          Printable(code));
  }
  return text;
}

class AnnotateCommand : public Command {
 public:
  std::string Name() const override { return "annotate"; }
  std::string Summary() const override {
    return "Show a function's source lines with their shares: annotate [FILE...] FUNCTION";
  }
  std::vector<Flag> Flags() override {
    return input_.FlagsAnd({
        {"--sources", "DIR", "A source tree to look in first; may be repeated", &trees_},
        {"--json", "", "Print JSON", &json_},
    });
  }

  absl::StatusOr<int> Run() override {
    const std::string wanted = input_.TakeLastArgument();
    if (wanted.empty()) return absl::InvalidArgumentError("the form is: annotate FILE FUNCTION");
    RETURN_IF_ERROR(CheckSourceTrees(trees_));
    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const LoadedProfile loaded, input_.LoadWithNames());
    const Profile& profile = loaded.profile;
    ASSIGN_OR_RETURN(const std::string name, FindFunctionName(profile, wanted));
    std::vector<AnnotatedFile> files = AnnotateFunction(profile, name);
    RETURN_IF_ERROR(KeepThoseWithLines(profile, name, files));
    std::vector<std::vector<std::string>> sources;
    sources.reserve(files.size());
    for (const AnnotatedFile& file : files) sources.push_back(ReadSource(profile, file, *runner));
    uint64_t whole = 0;
    for (const Sample& sample : profile.samples) whole += sample.weight;
    if (json_) return PrintResult(AnnotationJson(loaded, whole, name, files, sources));

    const CallNode function = CallersAndCallees(profile, name).function;
    const double of = std::max<uint64_t>(whole, 1);
    std::string text = absl::StrCat(Printable(name), ": ", FormatPercent(function.self / of),
                                    " self, ", FormatPercent(function.total / of), " total, of ",
                                    FormatWeight(whole, loaded.event.unit), " of ",
                                    Printable(loaded.event.name), "\n");
    for (size_t i = 0; i < files.size(); ++i) {
      absl::StrAppend(&text, "\n", Printable(files[i].file), " in ",
                      Printable(BaseName(profile.binaries[files[i].binary].path)), "\n",
                      FormatListing(files[i], sources[i], of));
    }
    return PrintResult(text);
  }

 private:
  static absl::Status KeepThoseWithLines(const Profile& profile, const std::string& name,
                                         std::vector<AnnotatedFile>& files) {
    const auto lacking = std::ranges::find(files, "", &AnnotatedFile::file);
    const std::string message = absl::StrCat(
        "there are no lines for ", name,
        lacking == files.end() ? "" : " in " + profile.binaries[lacking->binary].path,
        ": build it with -g, install its debug package, or give its debug file: --symbols DIR");
    const bool lacks_some = std::erase_if(files, [](auto& file) { return file.file.empty(); }) != 0;
    if (files.empty()) return absl::NotFoundError(message);
    if (lacks_some) PrintNotice(message);
    return absl::OkStatus();
  }

  std::vector<std::string> ReadSource(const Profile& profile, const AnnotatedFile& file,
                                      JobRunner& runner) const {
    const std::optional<std::string> path =
        FindSourceFile(input_.Sources(), runner, trees_, profile.binaries[file.binary], file.file);
    absl::StatusOr<std::vector<std::string>> lines =
        path ? ReadSourceLines(*path) : absl::NotFoundError(absl::StrCat("can't find ", file.file));
    if (!lines.ok()) {
      PrintNotice(absl::StrCat(lines.status().message(), ": give its tree with --sources DIR"));
      return {};
    }
    struct stat status;
    if (*path == file.file && stat(path->c_str(), &status) == 0 &&
        ToNanoseconds(status.st_mtim) > profile.header.start_unix_ns) {
      PrintNotice(absl::StrCat(*path, " changed after the recording, so lines may have moved"));
    }
    return *std::move(lines);
  }

  ProfileInput input_;
  std::vector<std::string> trees_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeAnnotateCommand() { return std::make_unique<AnnotateCommand>(); }

}  // namespace wideprof
