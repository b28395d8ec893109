// What a store has, and how a selection divides by a dimension and by time.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "userspace/fleet/insight/example_sql.h"
#include "userspace/fleet/query/dimension.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kChartedRows = 8;
constexpr int64_t kMaxSteps = 200;
constexpr int64_t kLongestWindowS = 60;  // a longer dump is stored by the minute

// How far apart a host's dumps usually are, up to `last_s`. In finer steps a chart is all gaps.
absl::StatusOr<int64_t> UsualWindowS(const Call& call, const Selection& selection, int64_t last_s) {
  const Selection latest = {.event = selection.event,
                            .from_unix_ns = (last_s - 5 * kLongestWindowS) * kSecondNs,
                            .to_unix_ns = (last_s + 1) * kSecondNs,
                            .campaign = selection.campaign};
  ASSIGN_OR_RETURN(const Rows found,
                   call.engine().Totals(latest, {{"host"}, kSecondNs, /*limit=*/20}, call.stop));
  std::vector<int64_t> gaps;
  for (size_t i = 1; i < found.rows.size(); ++i) {
    if (found.rows[i].keys == found.rows[i - 1].keys)
      gaps.push_back((found.rows[i].time_unix_ns - found.rows[i - 1].time_unix_ns) / kSecondNs);
  }
  std::ranges::sort(gaps);
  return gaps.empty() ? kLongestWindowS : std::min(gaps[gaps.size() / 2], kLongestWindowS);
}

struct TimeAxis {
  int64_t start_s = 0;
  int64_t step_s = kLongestWindowS;
  size_t steps = 0;

  // A dump may have come since the axis was chosen.
  size_t IndexOf(const Row& row) const {
    return std::clamp<int64_t>((row.time_unix_ns / kSecondNs - start_s) / step_s, 0, steps - 1);
  }
};

absl::StatusOr<TimeAxis> ChooseAxis(const Call& call, const Selection& selection) {
  ASSIGN_OR_RETURN(const StoreContents contents, call.engine().Contents());
  const int64_t first_s = std::max(selection.from_unix_ns, contents.first_unix_ns) / kSecondNs;
  const int64_t last_s =
      std::max(first_s, std::min(selection.to_unix_ns - 1, contents.last_unix_ns) / kSecondNs);
  int64_t least_s = (last_s - first_s) / (kMaxSteps - 1) + 1;
  if (least_s < kLongestWindowS) {
    ASSIGN_OR_RETURN(const int64_t window_s, UsualWindowS(call, selection, last_s));
    least_s = std::max(least_s, window_s);
  }
  constexpr int64_t kDayS = 86'400;
  static constexpr int64_t kRound[] = {1,   2,   5,    10,   15,   20,   30,    60,    120,  300,
                                       600, 900, 1200, 1800, 3600, 7200, 10800, 21600, 43200};
  const int64_t* round = std::ranges::lower_bound(kRound, least_s);
  const int64_t step_s = round != std::end(kRound) ? *round : (least_s + kDayS - 1) / kDayS * kDayS;
  return TimeAxis{first_s / step_s * step_s, step_s,
                  static_cast<size_t>(last_s / step_s - first_s / step_s + 1)};
}

// Adds the series, and to each row that has one, when it was first and last seen.
absl::Status AddChart(const Call& call, Selection selection, const std::string& by,
                      const Rows& groups, Json& answer) {
  ASSIGN_OR_RETURN(const TimeAxis axis, ChooseAxis(call, selection));
  answer["start"] = axis.start_s;
  answer["step"] = axis.step_s;
  answer["series"] = answer["other"] = Json::array();
  if (groups.rows.empty()) return absl::OkStatus();
  const int64_t step_ns = axis.step_s * kSecondNs;
  ASSIGN_OR_RETURN(const Rows whole, call.engine().Totals(selection, {{}, step_ns}, call.stop));
  std::vector<double> other(axis.steps);
  for (const Row& row : whole.rows) other[axis.IndexOf(row)] += row.self.value;

  // Times of a leaf's dimension cost a look at each sample, so only those to draw are taken.
  ASSIGN_OR_RETURN(const ResolvedDimension dimension, ResolvedDimension::Of(by));
  const size_t charted = std::min(kChartedRows, groups.rows.size());
  const size_t timed = dimension.is_of_source() ? groups.rows.size() : charted;
  absl::flat_hash_map<absl::string_view, size_t> ranks;
  Filter& only = selection.filters.emplace_back(Filter{by});
  for (size_t rank = 0; rank < timed; ++rank) {
    ranks[groups.rows[rank].keys[0]] = rank;
    only.values.push_back(groups.rows[rank].keys[0]);
  }
  ASSIGN_OR_RETURN(const Rows steps,
                   call.engine().Totals(selection, {{by}, step_ns, timed}, call.stop));
  std::vector<std::vector<double>> series(charted, std::vector<double>(axis.steps));
  std::vector<std::vector<int64_t>> times(timed);
  for (const Row& row : steps.rows) {
    const size_t rank = ranks[row.keys[0]];
    times[rank].push_back(row.time_unix_ns / kSecondNs);
    if (rank >= charted) continue;
    const size_t step = axis.IndexOf(row);
    series[rank][step] += row.self.value;
    other[step] = std::max(0.0, other[step] - row.self.value);
  }
  for (size_t rank = 0; rank < timed; ++rank) {
    if (rank < charted)
      answer["series"].push_back({{"key", groups.rows[rank].keys[0]}, {"values", series[rank]}});
    if (times[rank].empty()) continue;
    answer["rows"][rank]["first"] = times[rank].front();
    answer["rows"][rank]["last"] = times[rank].back();
  }
  answer["other"] = other;
  return absl::OkStatus();
}

}  // namespace

Reply GetMeta(const Call& call) {
  ASSIGN_OR_RETURN(const StoreContents contents, call.engine().Contents());
  Json events = Json::array();
  for (const Event& event : contents.events)
    events.push_back({{"name", event.name}, {"unit", event.unit}});
  Json dimensions = {"service",  "version", "host",      "platform", "process",      "binary",
                     "function", "cgroup",  "container", "pod",      "architecture", "kernel"};
  for (const std::string& key : contents.label_keys) {
    if (key != "service" && key != "version") dimensions.push_back("label." + key);
  }
  const auto time = [&](int64_t ns) { return events.empty() ? Json() : Json(ns / kSecondNs); };
  Json queries = Json::array();
  for (const auto& [name, sql] : SqlExamples()) queries.push_back({{"name", name}, {"sql", sql}});
  return JsonContent({{"events", events},
                      {"dimensions", dimensions},
                      {"campaigns", contents.campaigns},
                      {"first", time(contents.first_unix_ns)},
                      {"last", time(contents.last_unix_ns)},
                      {"queries", queries}});
}

Reply GetBreakdown(const Call& call) {
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  ASSIGN_OR_RETURN(const size_t limit, call.Number("limit", 1, kMaxRows, 200));
  const absl::string_view asked = call.request.Parameter("by");
  const std::string by = EngineDimension(asked.empty() ? "service" : asked);
  ASSIGN_OR_RETURN(const Rows groups, call.engine().Totals(selection, {{by}, 0, limit}, call.stop));
  ASSIGN_OR_RETURN(const Whole whole, call.WholeOf(selection, groups.all));
  Json answer = JsonOf(groups.unit, groups.all);
  answer["groups"] = groups.distinct;
  Json& rows = answer["rows"] = Json::array();
  for (const Row& row : groups.rows) {
    rows.push_back({{"key", row.keys[0]},
                    {"value", row.self.value},
                    {"samples", row.self.samples},
                    {"error", whole.ErrorOf(row.self)},
                    {"first", nullptr},
                    {"last", nullptr}});
  }
  RETURN_IF_ERROR(AddChart(call, selection, by, groups, answer));
  return JsonContent(answer);
}

}  // namespace wideprof::fleet
