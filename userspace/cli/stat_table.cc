#include "userspace/cli/stat_table.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

using Row = const CounterRow&;
using Cell = std::optional<std::string>;

// It is shown if any row has a cell for it.
struct Column {
  TableColumn heading;
  std::function<Cell(Row)> cell;
};

// Titles are wide enough for nearly any value, so that the columns stay put between intervals.
TableColumn Number(absl::string_view title, int width) {
  return {absl::StrFormat("%*s", width, title), true};
}

std::string FormatRounded(uint64_t count) {
  if (count < 10'000'000) return FormatCount(count);
  const auto value = static_cast<double>(count);
  if (value < 1e9) return absl::StrFormat("%.1f M", value / 1e6);
  return value < 1e12 ? absl::StrFormat("%.2f G", value / 1e9)
                      : absl::StrFormat("%.2f T", value / 1e12);
}

void AppendCounterColumns(std::vector<Column>& columns) {
  for (const size_t counter : {0, 1}) {
    columns.push_back({Number(counter == 0 ? "Cycles" : "Instructions", 9), [counter](Row row) {
                         const std::optional<uint64_t> count = row.usage.counters[counter].Scaled();
                         return count ? Cell(FormatRounded(*count)) : Cell();
                       }});
  }
  for (size_t kind = 0; kind < kRatioKinds.size(); ++kind) {
    columns.push_back({Number(kRatioKinds[kind].title, 5), [kind](Row row) {
                         const Ratio ratio = {&kRatioKinds[kind], "", row.usage.RatioOf(kind)};
                         // A missing CPI is worth seeing.
                         return ratio.value || kind == 0 ? Cell(FormatRatio(ratio)) : Cell();
                       }});
  }
  columns.push_back({Number("Coverage", 0), [](Row row) {
                       const std::optional<double> coverage = row.usage.Coverage();
                       return coverage ? Cell(FormatPercent(*coverage)) : Cell();
                     }});
}

Cell FormatThrottling(Row row) {
  if (!row.throttling) return std::nullopt;
  const auto& [periods, throttled_periods, throttled_ns] = *row.throttling;
  return absl::StrFormat("%s in %d of %d periods", FormatDurationNs(throttled_ns),
                         throttled_periods, periods);
}

Cell FormatEnd(Row row) {
  const absl::Time end =
      absl::FromUnixNanos(row.start_unix_ns) + absl::Nanoseconds(row.duration_ns);
  return absl::FormatTime("%H:%M:%E3S", end, absl::LocalTimeZone());
}

std::vector<Column> ColumnsFor(CountBy by, bool has_intervals) {
  std::vector<Column> columns;
  if (has_intervals) columns.push_back({{"Time"}, FormatEnd});
  if (by == CountBy::kCpu) {
    columns.push_back(
        {Number("CPU", 0), [](Row row) { return row.cpu ? absl::StrCat(*row.cpu) : "all"; }});
  }
  columns.push_back(
      {{"Cores"}, [](Row row) { return row.core_type.empty() ? Cell() : row.core_type; }});
  columns.push_back(
      {Number("CPU time", 0), [](Row row) { return FormatDurationNs(row.usage.cpu_ns); }});
  columns.push_back({Number("CPUs", 6), [](Row row) {
                       return absl::StrFormat("%.2f", static_cast<double>(row.usage.cpu_ns) /
                                                          std::max<double>(row.duration_ns, 1));
                     }});
  AppendCounterColumns(columns);
  columns.push_back(
      {Number("Switches", 9), [](Row row) { return FormatRounded(row.usage.switches); }});
  columns.push_back({Number("Faults", 9), [](Row row) { return FormatRounded(row.usage.faults); }});
  columns.push_back({Number("Throttled", 0), FormatThrottling});
  if (by == CountBy::kProcess) {
    columns.push_back({Number("PID", 7), [](Row row) {
                         return row.task && row.task->pid != 0 ? absl::StrCat(row.task->pid) : "";
                       }});
    columns.push_back(
        {{"Process"}, [](Row row) { return row.task ? row.task->process_name : "[total]"; }});
  } else if (by == CountBy::kCgroup) {
    columns.push_back(
        {{"Cgroup"}, [](Row row) { return row.task ? row.task->cgroup : "[total]"; }});
  }
  return columns;
}

std::vector<Column> ShownColumns(std::vector<Column> columns, const std::vector<CounterRow>& rows) {
  std::erase_if(columns, [&](const Column& column) {
    return std::ranges::none_of(rows, [&](Row row) { return column.cell(row).has_value(); });
  });
  return columns;
}

// Sums the rows after the first `kept`, except for those that were throttled.
void FoldTail(std::vector<CounterRow>& rows, size_t kept) {
  if (rows.size() <= kept) return;
  const auto tail = std::stable_partition(rows.begin() + kept, rows.end(), [](Row row) {
    return row.throttling && row.throttling->throttled_periods != 0;
  });
  std::vector<CounterRow> folded(std::make_move_iterator(tail),
                                 std::make_move_iterator(rows.end()));
  rows.erase(tail, rows.end());
  std::map<std::string, size_t> counts;
  for (Row row : folded) ++counts[row.core_type];
  for (CounterRow& sum : SumRows(std::move(folded), CountBy::kHost)) {
    const std::string name = absl::StrCat("[", FormatCount(counts[sum.core_type]), " more]");
    sum.task = {.process_name = name, .cgroup = name};
    sum.throttling.reset();
    rows.push_back(std::move(sum));
  }
}

}  // namespace

std::string StatTable::Format(std::vector<CounterRow> rows) {
  if (rows.empty()) return "";
  if (by_ == CountBy::kProcess || by_ == CountBy::kCgroup) FoldTail(rows, max_rows_);
  if (by_ != CountBy::kHost && rows.size() > 1) {
    for (CounterRow& total : SumRows(rows, CountBy::kHost)) {
      total.throttling.reset();  // limits nest, so they have no sum
      if (total.usage != Usage()) rows.push_back(std::move(total));
    }
  }
  std::vector<TableColumn> headings;
  std::vector<std::vector<std::string>> lines(rows.size());
  for (const Column& column : ShownColumns(ColumnsFor(by_, has_intervals_), rows)) {
    headings.push_back(column.heading);
    for (size_t i = 0; i < rows.size(); ++i) lines[i].push_back(column.cell(rows[i]).value_or("-"));
  }
  std::string table = FormatTable(headings, std::move(lines));
  const std::string heading = table.substr(0, table.find('\n') + 1);
  const std::string last_heading = std::exchange(last_heading_, heading);
  if (rows.size() == 1 && heading == last_heading) return table.substr(heading.size());
  return absl::StrCat(last_heading.empty() ? "" : "\n", table);
}

std::string FormatHostRows(const std::vector<HostRows>& hosts) {
  std::vector<CounterRow> answers;
  for (const HostRows& host : hosts) {
    if (host.rows.ok()) answers.insert(answers.end(), host.rows->begin(), host.rows->end());
  }
  const std::vector<Column> columns = ShownColumns(ColumnsFor(CountBy::kHost, false), answers);
  std::vector<TableColumn> headings = {{"Host"}};
  for (const Column& column : columns) headings.push_back(column.heading);
  std::vector<std::vector<std::string>> lines;
  std::vector<std::string> causes = {""};  // by line, from the heading's
  for (const auto& [host, rows] : hosts) {
    for (Row row : rows.value_or(std::vector<CounterRow>(1))) {
      std::vector<std::string>& line = lines.emplace_back(1, host);
      for (const Column& column : columns)
        line.push_back(rows.ok() ? column.cell(row).value_or("-") : "");
      causes.emplace_back(rows.status().message());
    }
  }
  // A cause takes the place of the numbers. As a cell it would be cut to fit the terminal.
  size_t width = 0;
  for (const HostRows& host : hosts)
    width = std::max({width, host.host.size(), headings[0].title.size()});
  const std::vector<std::string> texts =
      absl::StrSplit(FormatTable(headings, std::move(lines)), '\n');
  std::string table;
  for (size_t i = 0; i < causes.size(); ++i) {
    table += causes[i].empty()
                 ? texts[i] + "\n"
                 : absl::StrFormat("%-*s  failed: %s\n", width, texts[i], Printable(causes[i]));
  }
  return table;
}

}  // namespace wideprof
