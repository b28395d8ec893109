// wideprof report: tables of where the time went.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/json_output.h"
#include "userspace/cli/reading_commands.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

struct Grouping {
  GroupBy by;
  const char* name;
  const char* title;
};

constexpr Grouping kFunctions = {GroupBy::kFunction, "function", "Function"};
constexpr Grouping kPrograms = {GroupBy::kProgram, "program", "Process"};
constexpr Grouping kGroupings[] = {
    kFunctions,
    {GroupBy::kProcess, "process", "Process"},
    kPrograms,
    {GroupBy::kThread, "thread", "Thread"},
    {GroupBy::kBinary, "binary", "Binary"},
    {GroupBy::kCgroup, "cgroup", "Cgroup"},
    {GroupBy::kCpu, "cpu", "CPU"},
};
constexpr char kGroupingNames[] = "function, process, program, thread, binary, cgroup or cpu";

absl::StatusOr<Grouping> ParseGrouping(absl::string_view name) {
  for (const Grouping& grouping : kGroupings) {
    if (absl::EqualsIgnoreCase(name, grouping.name)) return grouping;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--by takes ", kGroupingNames, ", not \"", name, "\""));
}

// Those of everything that the filters choose.
std::vector<Ratio> OverallRatios(const LoadedProfile& loaded) {
  return EstimateRatios(loaded.pairs,
                        SumWeights(loaded.paired_samples, loaded.profile.header.events.size()));
}

std::string Heading(const LoadedProfile& loaded, const Summary& summary) {
  const Profile& profile = loaded.profile;
  const ProfileHeader& header = profile.header;
  const std::string source = absl::StrCat(
      header.host.name.empty() ? "Several hosts" : header.host.name, ": ",
      loaded.file_count > 1 ? absl::StrCat(loaded.file_count, " dumps") : header.target, ", ",
      FormatDurationNs(profile.totals.duration_ns), " from ",
      FormatLocalTime(header.start_unix_ns));
  std::string size = absl::StrCat(FormatWeight(summary.chosen.total, loaded.event.unit), " of ",
                                  loaded.event.name == "cpu" ? "CPU time" : loaded.event.name,
                                  " in ", FormatCountOf(summary.chosen.samples, "sample"));
  if (summary.chosen.lost != 0)
    absl::StrAppend(&size, ", ", FormatCount(summary.chosen.lost), " lost");
  if (summary.Completeness()) {
    absl::StrAppend(&size, ", ", FormatPercent(*summary.Completeness()), " with complete stacks");
  }
  std::string text = absl::StrCat(Printable(source), "\n", Printable(size), "\n");
  if (!loaded.pairs.empty()) {
    absl::StrAppend(&text, Printable(FormatRatios(OverallRatios(loaded))),
                    " (95% confidence; - where an event has under ", kLeastSamplesForRatio,
                    " samples)\n");
  }
  return text;
}

// One row's cells, each with its column. The name comes last, where it can be long.
std::vector<std::pair<TableColumn, std::string>> CellsOf(const TopRow& row,
                                                         const Grouping& grouping,
                                                         const LoadedProfile& loaded,
                                                         uint64_t whole) {
  const std::string& unit = loaded.event.unit;
  std::vector<std::pair<TableColumn, std::string>> cells;
  const auto number = [&](const char* title, std::string text) {
    cells.emplace_back(TableColumn{title, true}, std::move(text));
  };
  const auto share = [&](double weight) { return FormatPercent(whole == 0 ? 0 : weight / whole); };
  // Only what is on the stack can have a total that differs from its own share.
  number(row.binary ? "Self" : "Share", share(row.self));
  if (row.binary) number("Total", share(row.total));
  number(unit == "nanoseconds" ? "Time"
         : unit == "bytes"     ? "Bytes"
                               : "Count",
         FormatWeight(row.self, unit));
  for (const Ratio& ratio : EstimateRatios(loaded.pairs, row.compared)) {
    cells.emplace_back(TableColumn{TitleOfRatio(ratio), true}, FormatRatio(ratio));
  }
  if (row.pid || row.processes) {
    number("PID", row.pid ? absl::StrCat(*row.pid) : FormatCountOf(*row.processes, "pid"));
  }
  if (row.tid) number("TID", absl::StrCat(*row.tid));
  if (row.process) cells.emplace_back(TableColumn{"Process"}, *row.process);
  if (grouping.by == GroupBy::kFunction) {
    cells.emplace_back(TableColumn{"Binary"}, BaseName(*row.binary));
  }
  const bool by_path = grouping.by == GroupBy::kBinary && !row.binary->empty();
  cells.emplace_back(TableColumn{grouping.title}, by_path ? *row.binary : row.name);
  return cells;
}

class ReportCommand : public Command {
 public:
  std::string Name() const override { return "report"; }
  std::string Summary() const override { return "Show the busiest processes and functions"; }
  std::vector<Flag> Flags() override {
    return input_.FlagsAnd({
        {"--by", "WHAT", absl::StrCat("Show one table, by ", kGroupingNames), &by_},
        {"-n,--rows", "N", "Rows in a table, or \"all\" (default: a screenful; all in JSON)",
         &rows_},
        {"--sort", "self|total", "Order by a row's own share, or with what it calls", &sort_},
        {"--json", "", "Print JSON", &json_},
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const Grouping grouping, ParseGrouping(by_.empty() ? kFunctions.name : by_));
    if (!rows_.empty()) {
      ASSIGN_OR_RETURN(row_limit_, ParseRowLimit(rows_));
    }
    if (sort_ != "self" && sort_ != "total") {
      return absl::InvalidArgumentError(
          absl::StrCat("--sort takes self or total, not \"", sort_, "\". To group rows, use --by"));
    }
    ASSIGN_OR_RETURN(const LoadedProfile loaded, input_.LoadWithNames());
    const auto summary = Summarize(loaded.profile, loaded.event.name);
    if (json_) {
      const std::vector<TopRow> rows = SortedRows(loaded, grouping);
      return PrintResult(
          ReportJson(loaded, summary, OverallRatios(loaded), grouping.name,
                     absl::MakeSpan(rows).subspan(0, row_limit_.value_or(SIZE_MAX))));
    }
    std::string text = Heading(loaded, summary);
    const uint64_t whole = summary.chosen.total;
    if (by_.empty()) text += Table(loaded, whole, kPrograms, /*default_rows=*/8);
    text += Table(loaded, whole, grouping, /*default_rows=*/by_.empty() ? 15 : 30);
    return PrintResult(text);
  }

 private:
  std::vector<TopRow> SortedRows(const LoadedProfile& loaded, const Grouping& grouping) const {
    std::vector<TopRow> rows = TopTable(loaded.profile, grouping.by, loaded.paired_samples);
    if (sort_ == "total") {
      std::stable_sort(rows.begin(), rows.end(),
                       [](const TopRow& a, const TopRow& b) { return a.total > b.total; });
    }
    return rows;
  }

  std::string Table(const LoadedProfile& loaded, uint64_t whole, const Grouping& grouping,
                    size_t default_rows) const {
    const std::vector<TopRow> rows = SortedRows(loaded, grouping);
    if (rows.empty()) return "";
    const size_t shown = std::min(rows.size(), row_limit_.value_or(default_rows));
    std::vector<TableColumn> columns;
    std::vector<std::vector<std::string>> lines(shown);
    for (size_t i = 0; i < shown; ++i) {
      for (auto& [column, cell] : CellsOf(rows[i], grouping, loaded, whole)) {
        if (i == 0) columns.push_back(column);
        lines[i].push_back(std::move(cell));
      }
    }
    std::string text = "\n" + FormatTable(columns, std::move(lines));
    if (shown < rows.size()) {
      absl::StrAppend(&text, "(", FormatCount(rows.size() - shown), " more: -n shows more rows)\n");
    }
    return text;
  }

  ProfileInput input_;
  std::string by_;
  std::string rows_;
  std::string sort_ = "self";
  bool json_ = false;
  std::optional<size_t> row_limit_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace wideprof
