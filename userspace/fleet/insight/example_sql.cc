#include "userspace/fleet/insight/example_sql.h"

namespace wideprof::fleet {
namespace {

constexpr ExampleSql kExamples[] = {
    {"Hottest processes",
     R"(SELECT process, service, sum(value) / 1e9 AS seconds, sum(count) AS taken
FROM totals WHERE event = 'cpu'
GROUP BY ALL ORDER BY seconds DESC LIMIT 20)"},
    {"Hottest functions",
     R"(SELECT function, binary, sum(value) / 1e9 AS seconds, sum(count) AS taken
FROM samples WHERE event = 'cpu'
GROUP BY ALL ORDER BY seconds DESC LIMIT 20)"},
    {"Hottest lines",
     R"(SELECT file, line, function, sum(value) / 1e9 AS seconds, sum(count) AS taken
FROM samples WHERE event = 'cpu' AND file IS NOT NULL
GROUP BY ALL ORDER BY seconds DESC LIMIT 20)"},
    {"Functions by version", R"(SELECT service, function, version, sum(count) AS taken,
  sum(value) / sum(sum(value)) OVER (PARTITION BY service, version) AS share
FROM samples WHERE event = 'cpu'
GROUP BY service, function, version ORDER BY share DESC LIMIT 50)"},
    {"CPI by platform", R"(SELECT service, platform, count(cpi) AS readings,
  sum(cycles * weight) / sum(instructions * weight) AS cpi
FROM counters WHERE cgroup IS NOT NULL AND cpi IS NOT NULL
GROUP BY ALL ORDER BY service, platform)"},
    {"Who calls malloc", R"(SELECT service, stack[list_position(stack, 'malloc') - 1] AS caller,
  sum(value) / 1e9 AS seconds, sum(count) AS taken
FROM samples WHERE event = 'cpu' AND list_contains(stack, 'malloc')
GROUP BY ALL ORDER BY seconds DESC LIMIT 20)"},
    {"Health of hosts", R"(SELECT host, count(*) AS dumps, avg(completeness) AS completeness,
  avg(overhead) AS overhead, sum(profiled_cpu_ns) / sum(host_cpu_ns) AS profiled
FROM dumps WHERE campaign = ''
GROUP BY ALL ORDER BY completeness LIMIT 50)"},
};

}  // namespace

absl::Span<const ExampleSql> SqlExamples() { return kExamples; }

}  // namespace wideprof::fleet
