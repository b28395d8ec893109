// wideprof diff: how the shares of two profiles differ.
#include "userspace/analysis/diff.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/grouping.h"
#include "userspace/cli/html_output.h"
#include "userspace/cli/json_output.h"
#include "userspace/cli/reading_commands.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

// Leaves each with one event: the first that both have.
absl::Status KeepCommonEvent(LoadedProfile& before, LoadedProfile& after) {
  if (!before.event.name.empty()) return absl::OkStatus();
  for (const Event& event : before.profile.header.events) {
    if (std::ranges::count(after.profile.header.events, event.name, &Event::name) == 0) continue;
    RETURN_IF_ERROR(KeepOneEvent(event.name, before));
    return KeepOneEvent(event.name, after);
  }
  RETURN_IF_ERROR(KeepOneEvent("", before));
  RETURN_IF_ERROR(KeepOneEvent("", after));
  if (before.event.name == kEventOfUnknownKind || after.event.name == kEventOfUnknownKind) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat("the profiles have no event in common: OLD has ", before.event.name,
                   ", and NEW has ", after.event.name));
}

std::string Heading(absl::string_view side, absl::string_view path, const LoadedProfile& loaded) {
  const EventSummary size = Summarize(loaded.profile, loaded.event.name).chosen;
  return Printable(absl::StrCat(side, ": ", path, ", ", FormatSize(loaded.event, size))) + "\n";
}

// In percentage points, with a mark if it is noise.
std::string FormatChange(const ShareChange& share) {
  return absl::StrFormat("%s%+.1f", share.significant() ? "" : "~", 100 * share.change());
}

std::string Table(absl::Span<const DiffRow> rows, const Grouping& grouping) {
  const bool has_totals = grouping.by == GroupBy::kFunction || grouping.by == GroupBy::kBinary;
  std::vector<TableColumn> columns = {{has_totals ? "Old self" : "Old", true},
                                      {has_totals ? "New self" : "New", true},
                                      {"Change", true}};
  if (has_totals) {
    columns.insert(columns.end(), {{"Old total", true}, {"New total", true}, {"Change", true}});
  }
  columns.push_back({grouping.title});
  std::vector<std::vector<std::string>> lines;
  for (const DiffRow& row : rows) {
    std::vector<std::string>& cells = lines.emplace_back();
    const auto add = [&](const ShareChange& share) {
      cells.insert(cells.end(),
                   {FormatPercent(share.before), FormatPercent(share.after), FormatChange(share)});
    };
    add(row.self);
    if (has_totals) add(row.total);
    cells.push_back(row.name);
  }
  return FormatTable(columns, std::move(lines));
}

std::string Verdict(const std::vector<DiffRow>& rows) {
  const size_t changed = std::ranges::count_if(
      rows, [](const DiffRow& row) { return row.self.significant() || row.total.significant(); });
  return absl::StrCat(changed == 0 ? "None" : FormatCount(changed), " of ",
                      FormatCountOf(rows.size(), "row"),
                      " changed beyond sampling noise. Changes are in points, and ~ is noise.\n");
}

class DiffCommand : public Command {
 public:
  std::string Name() const override { return "diff"; }
  std::string Summary() const override { return "Compare two profiles: wideprof diff OLD NEW"; }
  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = input_.FlagsAnd({
        {"--by", "WHAT", absl::StrCat("Compare by ", kGroupingNames), &by_},
        {"-n,--rows", "N", "Rows in the table, or \"all\" (default: 30; all in JSON)", &rows_},
        {"--sort", "self|total", "Order by the change of a row's own share, or of its total",
         &sort_},
        {"--json", "", "Print JSON", &json_},
        {"-f,--format", "html", "Write a flame graph of the changes (default: from -o)", &format_},
        {"-o,--output", "OUT", "The file for the flame graph, or - for stdout", &output_},
    });
    std::ranges::find(flags, "FILE", &Flag::names)->help = "The old profile, then the new one";
    return flags;
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const Grouping grouping, ParseGrouping(by_));
    ASSIGN_OR_RETURN(const bool by_total, ParseSortByTotal(sort_));
    ASSIGN_OR_RETURN(const size_t limit, ParseRowLimit(!rows_.empty() ? rows_
                                                       : json_        ? "all"
                                                                      : "30"));
    const std::vector<std::string> paths = input_.Paths();
    if (paths.size() != 2) {
      return absl::InvalidArgumentError("diff takes two profiles: wideprof diff OLD NEW");
    }
    if (!format_.empty() || !output_.empty()) return RunHtml(paths);
    ASSIGN_OR_RETURN(std::vector<LoadedProfile> loaded, input_.LoadEachWithNames());
    LoadedProfile& before = loaded[0];
    LoadedProfile& after = loaded[1];
    RETURN_IF_ERROR(KeepCommonEvent(before, after));
    JoinUnnamedOfOtherBuilds(before.profile, after.profile);

    std::vector<DiffRow> rows = DiffProfiles(before.profile, after.profile, grouping.by);
    if (by_total) SortByChange(rows, &DiffRow::total);
    const absl::Span<const DiffRow> shown = absl::MakeSpan(rows).subspan(0, limit);
    if (json_) return PrintResult(DiffJson(before, after, grouping.name, shown));
    return PrintResult(absl::StrCat(
        Heading("Old", paths[0], before), Heading("New", paths[1], after), Verdict(rows), "\n",
        Table(shown, grouping), FormatRowsLeftOut(rows.size() - shown.size())));
  }

 private:
  absl::StatusOr<int> RunHtml(const std::vector<std::string>& paths) const {
    const bool implied =
        absl::EndsWithIgnoreCase(output_, ".html") || absl::EndsWithIgnoreCase(output_, ".htm");
    if (json_ || !(format_.empty() ? implied : absl::EqualsIgnoreCase(format_, "html"))) {
      return absl::InvalidArgumentError(
          "-f and -o are for the flame graph: -f html, or -o NAME.html. Tables and JSON go to "
          "stdout");
    }
    const std::string output = output_.empty() ? "-" : output_;
    if (output == "-" && isatty(STDOUT_FILENO)) {
      return absl::InvalidArgumentError("html is not for a terminal: name a file with -o");
    }
    RETURN_IF_ERROR(CheckOutputIsNoInput(output, paths));
    ASSIGN_OR_RETURN(std::vector<LoadedProfile> loaded, input_.LoadEachWithNames());
    RETURN_IF_ERROR(KeepCommonEvent(loaded[0], loaded[1]));
    RETURN_IF_ERROR(WriteOutput(output, [&](WritePiece write) {
      return WriteHtmlDiff(loaded[0], loaded[1], paths, write);
    }));
    return 0;
  }

  ProfileInput input_;
  std::string format_;
  std::string output_;
  std::string by_ = kFunctions.name;
  std::string rows_;
  std::string sort_ = "self";
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeDiffCommand() { return std::make_unique<DiffCommand>(); }

}  // namespace wideprof
