#include "userspace/sampler/kernel_totals.h"

#include <unistd.h>

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/base/clock.h"

namespace wideprof {

uint64_t NumberAfter(absl::string_view lines, absl::string_view key) {
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    if (uint64_t number = 0; absl::ConsumePrefix(&line, key) && absl::ConsumePrefix(&line, " ") &&
                             absl::SimpleAtoi(line, &number)) {
      return number;
    }
  }
  return 0;
}

KernelTotals ParseKernelTotals(absl::string_view stat, absl::string_view vmstat) {
  KernelTotals totals = {.switches = NumberAfter(stat, "ctxt"),
                         .faults = NumberAfter(vmstat, "pgfault")};
  const uint64_t tick_ns = kSecondNs / sysconf(_SC_CLK_TCK);
  for (absl::string_view line : absl::StrSplit(stat, '\n')) {
    if (!absl::ConsumePrefix(&line, "cpu")) continue;
    // [NUMBER] user nice system idle iowait irq softirq steal ...; user and nice include guests.
    const std::pair<absl::string_view, absl::string_view> halves =
        absl::StrSplit(line, absl::MaxSplits(' ', 1));
    const std::vector<absl::string_view> fields =
        absl::StrSplit(halves.second, ' ', absl::SkipEmpty());
    uint64_t busy_ns = 0;
    for (const size_t field : {0, 1, 2, 5, 6}) {
      if (uint64_t ticks = 0; field < fields.size() && absl::SimpleAtoi(fields[field], &ticks)) {
        busy_ns += ticks * tick_ns;
      }
    }
    int cpu = 0;
    (absl::SimpleAtoi(halves.first, &cpu) ? totals.online_cpu_ns[cpu] : totals.cpu_ns) = busy_ns;
  }
  return totals;
}

}  // namespace wideprof
