#include "userspace/fleet/insight/cpi.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "userspace/analysis/stability.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/question.h"
#include "userspace/fleet/insight/selection_sql.h"

namespace wideprof::fleet {
namespace {

// A host's row includes its cgroups', so each dump gives one or the other: the cgroups', unless
// only the host has counts. A window with one counter of the two gives neither.
constexpr absl::string_view kCounted = R"(WITH levels AS (
  SELECT dump, bool_or(cgroup IS NOT NULL AND (cycles > 0 AND instructions > 0) IS TRUE) OR
    (bool_or(cgroup IS NOT NULL) AND NOT bool_or((cycles > 0 AND instructions > 0) IS TRUE))
    AS by_cgroup
  FROM stored_counters GROUP BY dump
), readings AS (
  SELECT c.* REPLACE (coalesce(service, '[whole host]') AS service), time, host, host_id, platform,
    architecture, kernel, labels, campaign, weight, cycles > 0 AND instructions > 0 AS has_both
  FROM stored_counters c JOIN stored_dumps USING (dump) JOIN levels USING (dump)
  WHERE (cgroup IS NOT NULL) = by_cgroup
), windows AS (
  SELECT service, platform, core_type, sum(cpu_ns * weight) AS cpu_ns,
    sum(cycles * weight) FILTER (has_both) AS x, sum(instructions * weight) FILTER (has_both) AS y
  FROM readings WHERE $0 GROUP BY dump, service, platform, core_type
)
SELECT service, platform, core_type, sum(cpu_ns), count(x), sum(x), sum(y), sum(x * x), sum(x * y),
  sum(y * y), sum(x * x / y)
FROM windows GROUP BY ALL)";

// Two events make a ratio only where they were sampled together.
constexpr absl::string_view kSampled = R"(WITH paired AS (
  SELECT dump FROM stored_dumps
  WHERE list_has_all(string_split(events, ','), ['cycles', 'instructions'])
)
SELECT service, platform, core_type, event, sum(value), sum(value::DOUBLE * value / count),
  sum(count), count(DISTINCT dump) FILTER (event = 'cycles')
FROM $0 AND (event = 'cpu' OR event IN ('cycles', 'instructions') AND dump IN (FROM paired))
GROUP BY ALL)";

using Key = std::array<std::string, 3>;
using Cells = std::vector<std::optional<std::string>>;

Key KeyOf(const Cells& cells) {
  return {cells[0].value_or(""), cells[1].value_or(""), cells[2].value_or("")};
}

bool IsOnCounters(const Filter& filter) {
  constexpr std::array kColumns = {"service", "cgroup", "container", "pod", "core_type"};
  return IsOnDumps(filter) || std::ranges::count(kColumns, ColumnOf(filter)) != 0;
}

bool IsOnVersion(const Filter& filter) { return ColumnOf(filter) == "version"; }

bool CountersCanAnswer(const Selection& selection) {
  return std::ranges::all_of(selection.filters, [](const Filter& filter) {
    return IsOnCounters(filter) || IsOnVersion(filter);
  });
}

void AddCounts(const Cells& cells, CpiRow& row) {
  const auto number = [&](size_t i) { return NumberOf(cells[i]).value_or(0); };
  if (cells[3]) row.cpu_seconds = number(3) / kSecondNs;
  const RatioSums sums = {number(4), number(5), number(6), number(7),
                          number(8), number(9), number(10)};
  if (sums.windows == 0) return;
  row.cpi = sums.x / sums.y;
  row.error = sums.Error();
  row.variation = sums.Variation();
  row.cycles = sums.x;
  row.instructions = sums.y;
  row.windows = sums.windows;
}

struct Sampled {
  std::array<WeightSum, 2> sums;  // cycles and instructions
  uint64_t samples = 0;
  uint64_t windows = 0;
};

void AddEstimate(const Sampled& sampled, CpiRow& row) {
  const Ratio ratio = EstimateRatios({{kRatioKinds.data(), "", 0, 1}}, sampled.sums)[0];
  if (row.cpi || !ratio.value) return;
  row.cpi = ratio.value;
  row.error = ratio.error;
  row.cycles = sampled.sums[0].weights;
  row.instructions = sampled.sums[1].weights;
  row.is_sampled = true;
  row.windows = sampled.windows;
  row.samples = sampled.samples;
}

void AddSamples(const SqlResult& found, std::map<Key, CpiRow>& rows) {
  std::map<Key, Sampled> of_key;
  for (const Cells& cells : found.rows) {
    const auto number = [&](size_t i) { return NumberOf(cells[i]).value_or(0); };
    if (cells[3] == "cpu") {
      CpiRow& row = rows[KeyOf(cells)];
      row.samples = number(6);
      if (!row.cpu_seconds) row.cpu_seconds = number(4) / kSecondNs;
      continue;
    }
    Sampled& sampled = of_key[KeyOf(cells)];
    sampled.sums[cells[3] == "instructions"] = {number(4), number(5)};
    sampled.samples += number(6);
    sampled.windows += number(7);
  }
  for (const auto& [key, sampled] : of_key) AddEstimate(sampled, rows[key]);
}

}  // namespace

absl::StatusOr<std::vector<CpiRow>> FindCpi(Engine& engine, JobRunner& runner,
                                            const Selection& selection,
                                            const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const std::string samples, SamplesOf(selection));
  std::map<Key, CpiRow> of_key;
  if (CountersCanAnswer(selection)) {
    ASSIGN_OR_RETURN(std::string condition, ConditionOf(selection, IsOnCounters));
    if (std::ranges::any_of(selection.filters, IsOnVersion)) {
      absl::StrAppend(&condition, " AND [dump::VARCHAR, service] IN ",
                      "(SELECT [dump::VARCHAR, service] FROM ", samples, ")");
    }
    ASSIGN_OR_RETURN(const SqlResult counted,
                     SelectAll(engine, runner, absl::Substitute(kCounted, condition), stop));
    for (const Cells& cells : counted.rows) AddCounts(cells, of_key[KeyOf(cells)]);
  }
  ASSIGN_OR_RETURN(const SqlResult sampled,
                   SelectAll(engine, runner, absl::Substitute(kSampled, samples), stop));
  AddSamples(sampled, of_key);
  std::vector<CpiRow> rows;
  for (auto& [key, row] : of_key) {
    std::tie(row.service, row.platform, row.core_type) = std::tie(key[0], key[1], key[2]);
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), [](const CpiRow& row) {
    return std::tuple(row.cpi.has_value(), row.cpu_seconds.value_or(0), row.cycles.value_or(0));
  });
  return rows;
}

absl::StatusOr<Answer> AskCpi(const Question& question) {
  using enum Answer::Kind;
  ASSIGN_OR_RETURN(const std::vector<CpiRow> rows,
                   FindCpi(question.engine, question.runner, question.selection, question.stop));
  Answer answer = {.columns = {{"service"},
                               {"platform"},
                               {"core_type"},
                               {"cpi", kReal},
                               {"error", kReal},
                               {"variation", kShare},
                               {"source"},
                               {"windows", kCount},
                               {"samples", kCount},
                               {"cpu_seconds", kReal}}};
  uint64_t samples = 0;
  size_t unavailable = 0;
  for (const CpiRow& row : rows) {
    const Answer::Cell source = row.is_sampled ? "samples" : "counters";
    answer.rows.push_back({row.service, row.platform, row.core_type, row.cpi, row.error,
                           row.variation, row.cpi ? source : Answer::Cell(), row.windows,
                           row.samples, row.cpu_seconds});
    samples += row.samples;
    unavailable += !row.cpi;
  }
  answer.summary =
      absl::StrCat("CPI is known for ", FormatCount(rows.size() - unavailable), " of ",
                   FormatCountOf(rows.size(), "row"), ", with ", FormatCountOf(samples, "sample"));
  if (rows.empty()) {
    ASSIGN_OR_RETURN(answer.notices.emplace_back(),
                     ExplainNoSamples(question.engine, question.selection));
  } else if (unavailable != 0) {
    answer.notices.emplace_back(
        CountersCanAnswer(question.selection)
            ? "a service's CPI needs a PMU, and either counters = \"cgroup\" in wideprofd.toml or "
              "samples of cycles and instructions together"
            : "counters know no process or function, so with this filter CPI needs samples of "
              "cycles and instructions together");
  }
  return answer;
}

}  // namespace wideprof::fleet
