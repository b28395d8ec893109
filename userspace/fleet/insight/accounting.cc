#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/selection_sql.h"
#include "userspace/fleet/insight/stability_report.h"

namespace wideprof::fleet {
namespace {

// Any other target leaves out some of what the host counted.
constexpr absl::string_view kHosts = R"(WITH taken AS (
  SELECT t.dump, sum(t.count) AS taken FROM stored_totals t
  JOIN stored_sources o ON o.shard = t.shard AND o.id = t.source
  WHERE o.event = 'cpu' GROUP BY ALL
)
SELECT host, sum(profiled_cpu_ns) / 1e9 AS profiled, sum(host_cpu_ns) / 1e9 AS accounted,
  coalesce(sum(taken), 0), sum(lost), count(*)
FROM stored_dumps LEFT JOIN taken USING (dump)
WHERE target = 'the whole machine' AND profiled_cpu_ns IS NOT NULL AND host_cpu_ns IS NOT NULL
  AND $0
GROUP BY host, host_id ORDER BY abs(profiled - accounted) DESC, host)";

}  // namespace

absl::StatusOr<Answer> CheckAccounting(const Question& question) {
  using enum Answer::Kind;
  ASSIGN_OR_RETURN(const std::string condition, ConditionOf(question.selection, IsOnDumps));
  ASSIGN_OR_RETURN(const SqlResult hosts,
                   SelectAll(question.engine, question.runner, absl::Substitute(kHosts, condition),
                             question.stop));
  Answer answer = {.columns = {{"host"},
                               {"profiled_seconds", kReal},
                               {"accounted_seconds", kReal},
                               {"ratio", kReal},
                               {"error", kReal},
                               {"samples", kCount},
                               {"lost", kCount},
                               {"dumps", kCount}},
                   .summary = "Profiled CPU time against the hosts' own accounting: "};
  double all_profiled = 0;
  double all_accounted = 0;
  uint64_t all_samples = 0;
  for (const auto& cells : hosts.rows) {
    const auto number = [&](size_t i) { return NumberOf(cells[i]).value_or(0); };
    std::optional<double> ratio;
    std::optional<double> error;
    if (number(2) > 0) ratio = number(1) / number(2);
    if (ratio && number(3) > 0) error = *ratio * kDeviationsFor95Percent / std::sqrt(number(3));
    answer.rows.push_back({cells[0].value_or(""), number(1), number(2), ratio, error, number(3),
                           number(4), number(5)});
    all_profiled += number(1);
    all_accounted += number(2);
    all_samples += number(3);
  }
  answer.summary += all_accounted > 0
                        ? absl::StrFormat("%.1f of %.1f core-seconds (%.1f%%), in %s", all_profiled,
                                          all_accounted, 100 * all_profiled / all_accounted,
                                          FormatCountOf(all_samples, "sample"))
                        : "no dump of a whole machine has both";
  if (!std::ranges::all_of(question.selection.filters, IsOnDumps)) {
    answer.notices.emplace_back(
        "hosts account only for all of their time, so the accounting "
        "ignores the filters on what ran");
  }
  answer.Cut(question.options.limit);
  return answer;
}

}  // namespace wideprof::fleet
