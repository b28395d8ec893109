#include "userspace/sampler/cpus.h"

#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "userspace/base/file.h"

namespace wideprof {

absl::StatusOr<CpuList> ParseCpuList(absl::string_view text) {
  constexpr int kMaxCpu = 16383;
  std::set<int> cpus;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    const size_t dash = part.find('-');
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(part.substr(0, dash), &first) ||
        !absl::SimpleAtoi(part.substr(dash + 1), &last) || first > last || last > kMaxCpu) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", text, "\" is not a list of CPUs such as 0-3,8"));
    }
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  return CpuList(cpus.begin(), cpus.end());
}

CpuList ReadCpuList(const std::string& path) {
  return ParseCpuList(ReadFirstLine(path)).value_or(CpuList());
}

CpuList OnlineCpus() { return ReadCpuList("/sys/devices/system/cpu/online"); }

int CpuLimit() {
  const CpuList possible = ReadCpuList("/sys/devices/system/cpu/possible");
  return possible.empty() ? 0 : possible.back() + 1;
}

}  // namespace wideprof
