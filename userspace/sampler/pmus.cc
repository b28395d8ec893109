#include "userspace/sampler/pmus.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/file.h"

namespace wideprof {

bool CorePmu::Covers(int cpu) const {
  return cpus.empty() || std::ranges::binary_search(cpus, cpu);
}

perf_event_attr CorePmu::Claim(perf_event_attr generic) const {
  // Intel's hybrids must be told the PMU. Arm's go by the CPU, and 6.1 refuses to be told.
  if (name.starts_with("cpu_") && generic.type != PERF_TYPE_RAW) {
    generic.config |= uint64_t{type} << PERF_PMU_TYPE_SHIFT;
  }
  return generic;
}

std::vector<CorePmu> FindCorePmus(const std::string& folder) {
  std::vector<CorePmu> pmus;
  for (const std::string& name : ListFolder(folder)) {
    const std::string path = absl::StrCat(folder, "/", name, "/");
    CorePmu pmu = {.name = name, .cpus = ReadCpuList(path + "cpus")};
    // Those outside the cores have a "cpumask" instead.
    if ((name == "cpu" || !pmu.cpus.empty()) &&
        absl::SimpleAtoi(ReadFirstLine(path + "type"), &pmu.type)) {
      pmus.push_back(std::move(pmu));
    }
  }
  std::ranges::sort(pmus, {}, &CorePmu::name);
  for (CorePmu& pmu : pmus) {
    if (pmus.size() > 1) {
      pmu.core_type = pmu.name;
    } else {
      pmu.cpus.clear();  // it will also serve CPUs that come online later
    }
  }
  return pmus;
}

std::string ExplainCounterError(int error) {
  switch (error) {
    case ENOENT:
    case EINVAL:
      return "this CPU, or its hypervisor, has no such counter";
    case EOPNOTSUPP:
      return "this CPU's counters, or its hypervisor's, can't be used that way";
    case EBUSY:
      return "another program has taken the PMU for itself";
    default:
      return std::strerror(error);
  }
}

}  // namespace wideprof
