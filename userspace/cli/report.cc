// wideprof report: tables of where the time went.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/grouping.h"
#include "userspace/cli/json_output.h"
#include "userspace/cli/reading_commands.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

// Those of everything that the filters choose.
std::vector<Ratio> OverallRatios(const LoadedProfile& loaded) {
  return EstimateRatios(loaded.pairs,
                        SumWeights(loaded.paired_samples, loaded.profile.header.events.size()));
}

std::string Heading(const LoadedProfile& loaded, const Summary& summary) {
  const Profile& profile = loaded.profile;
  const ProfileHeader& header = profile.header;
  const char* const no_host = loaded.has_foreign_file ? "Unknown host" : "Several hosts";
  std::string source = absl::StrCat(
      header.host.name.empty() ? no_host : header.host.name, ": ",
      loaded.file_count > 1 ? absl::StrCat(loaded.file_count, " dumps") : header.target);
  if (header.start_unix_ns != 0) {
    absl::StrAppend(&source, ", ", FormatDurationNs(profile.totals.duration_ns), " from ",
                    FormatLocalTime(header.start_unix_ns));
  }
  std::string size = FormatSize(loaded.event, summary.chosen);
  if (summary.chosen.lost != 0)
    absl::StrAppend(&size, ", ", FormatCount(summary.chosen.lost), " lost");
  if (summary.Completeness() && !loaded.has_foreign_file) {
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

const char* TitleOfUnit(absl::string_view unit) {
  return unit == "nanoseconds" ? "Time" : unit == "bytes" ? "Bytes" : "Count";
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
  number(TitleOfUnit(unit), FormatWeight(row.self, unit));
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
        {"--callers", "FUNCTION", "Show what calls this function, and what it calls", &callers_},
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
    ASSIGN_OR_RETURN(by_total_, ParseSortByTotal(sort_));
    if (!callers_.empty() && grouping.by != GroupBy::kFunction) {
      return absl::InvalidArgumentError("--callers shows functions: leave out --by");
    }
    ASSIGN_OR_RETURN(const LoadedProfile loaded, input_.LoadWithNames());
    const auto summary = Summarize(loaded.profile, loaded.event.name);
    if (!callers_.empty()) return PrintCallers(loaded, summary);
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
  absl::StatusOr<int> PrintCallers(const LoadedProfile& loaded,
                                   const wideprof::Summary& summary) const {
    ASSIGN_OR_RETURN(const std::string name, FindFunctionName(loaded.profile, callers_));
    const Neighbours found = CallersAndCallees(loaded.profile, name);
    if (json_) return PrintResult(CallersJson(loaded.event, summary, found));
    const double whole = std::max<uint64_t>(summary.chosen.total, 1);
    return PrintResult(absl::StrCat(
        Heading(loaded, summary), "\n", Printable(name), ": ",
        FormatPercent(found.function.self / whole), " self, ",
        FormatPercent(found.function.total / whole), " total\n",
        CallsTable("Caller", found.callers, found.function, whole, loaded.event.unit),
        CallsTable("Callee", found.callees, found.function, whole, loaded.event.unit)));
  }

  std::string CallsTable(const char* title, const std::vector<Neighbours::Call>& calls,
                         const CallNode& function, double whole, absl::string_view unit) const {
    if (calls.empty()) return "";
    const size_t shown = std::min(calls.size(), row_limit_.value_or(15));
    const double of_function = std::max<uint64_t>(function.total, 1);
    std::vector<std::vector<std::string>> lines;
    for (const Neighbours::Call& call : absl::MakeSpan(calls).first(shown)) {
      lines.push_back({FormatPercent(call.weight / of_function), FormatPercent(call.weight / whole),
                       FormatWeight(call.weight, unit), std::string(BaseName(call.binary)),
                       call.name});
    }
    const std::vector<TableColumn> columns = {
        {"Of it", true}, {"Of all", true}, {TitleOfUnit(unit), true}, {"Binary"}, {title}};
    return absl::StrCat("\n", FormatTable(columns, std::move(lines)),
                        FormatRowsLeftOut(calls.size() - shown));
  }

  std::vector<TopRow> SortedRows(const LoadedProfile& loaded, const Grouping& grouping) const {
    std::vector<TopRow> rows = TopTable(loaded.profile, grouping.by, loaded.paired_samples);
    if (by_total_) {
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
    return "\n" + FormatTable(columns, std::move(lines)) + FormatRowsLeftOut(rows.size() - shown);
  }

  ProfileInput input_;
  std::string by_;
  std::string rows_;
  std::string sort_ = "self";
  bool by_total_ = false;
  std::string callers_;
  bool json_ = false;
  std::optional<size_t> row_limit_;
};

}  // namespace

std::unique_ptr<Command> MakeReportCommand() { return std::make_unique<ReportCommand>(); }

}  // namespace wideprof
