#include "userspace/counters/machine_counters.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/sampler/event_names.h"
#include "userspace/sampler/perf_ring.h"

namespace wideprof {
namespace {

perf_event_attr CountingEvent(const char* name) {
  perf_event_attr attributes = FindEvent(name)->attributes;
  attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  return attributes;
}

}  // namespace

// Each is read alone, since a group falls apart when its CPU goes offline.
CounterReading CpuCounters::OpenEvent::Take() {
  CounterReading now;
  if (!fd.valid() || read(fd.get(), &now, sizeof now) != sizeof now) return {};
  const CounterReading before = std::exchange(last, now);
  return {now.value - before.value, now.enabled_ns - before.enabled_ns,
          now.running_ns - before.running_ns};
}

void CpuCounters::Open(int cpu, const CorePmu* pmu, const CounterChoice& choice) {
  carried_ = Take();
  events_ = {};
  if (choice.switches_and_faults) {
    switches_ = {OpenPerfEvent(CountingEvent("context-switches"), cpu)};
    faults_ = {OpenPerfEvent(CountingEvent("page-faults"), cpu)};
  }
  if (pmu == nullptr) return;
  core_type_ = pmu->core_type;
  // The two sides of a ratio are a group, so that they count the same moments when multiplexed.
  for (size_t first = 0; first < choice.counters; first += 2) {
    int leader = -1;
    for (const size_t counter : {first, first + 1}) {
      perf_event_attr attributes = pmu->Claim(CountingEvent(CounterName(counter)));
      attributes.disabled = leader < 0;
      OpenEvent& event = events_[counter];
      event.fd = OpenPerfEvent(attributes, cpu, leader);
      if (!event.fd.valid()) event.error = errno;
      if (leader < 0) leader = event.fd.get();
    }
    if (leader >= 0) ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
  }
}

Usage CpuCounters::Take() {
  Usage usage = std::exchange(carried_, {});
  for (size_t i = 0; i < kCounterCount; ++i) usage.counters[i] += events_[i].Take();
  usage.switches += switches_.Take().value;
  usage.faults += faults_.Take().value;
  return usage;
}

absl::StatusOr<std::unique_ptr<MachineCounters>> MachineCounters::Open(CounterChoice choice,
                                                                       EventLoop& loop) {
  RaiseDescriptorLimit();
  // Otherwise a kernel that refuses all events would seem to have had no switches.
  if (choice.switches_and_faults &&
      !OpenPerfEvent(CountingEvent("page-faults"), sched_getcpu()).valid()) {
    return ErrnoError("can't open perf events");
  }
  std::unique_ptr<MachineCounters> machine(new MachineCounters);
  machine->choice_ = std::move(choice);
  ASSIGN_OR_RETURN(machine->changes_, MachineChanges::Create(loop));
  machine->OpenCpus(OnlineCpus());
  return machine;
}

CpuList MachineCounters::OpenCpus(CpuList cpus) {
  if (!choice_.cpus.empty()) {
    std::erase_if(cpus, [this](int cpu) { return !std::ranges::binary_search(choice_.cpus, cpu); });
  }
  if (cpus.empty()) return cpus;
  // Each time, since a PMU may list only its online CPUs.
  const std::vector<CorePmu> pmus = FindCorePmus();
  has_pmu_ |= !pmus.empty();
  for (const int cpu : cpus) {
    const auto pmu = std::ranges::find_if(pmus, [cpu](const auto& one) { return one.Covers(cpu); });
    cpus_[cpu].Open(cpu, pmu == pmus.end() ? nullptr : &*pmu, choice_);
  }
  return cpus;
}

CpuList MachineCounters::FollowHotplug() { return OpenCpus(changes_->Take().restarted_cpus); }

std::vector<std::string> MachineCounters::ExplainAbsent() const {
  if (!has_pmu_) return {absl::StrCat("no CPI or miss rates: ", kNoPmuCauseAndCure)};
  std::map<std::string, std::vector<absl::string_view>> names_by_cause;
  for (size_t counter = 0; counter < choice_.counters; ++counter) {
    for (const auto& [cpu, counters] : cpus_) {
      if (counters.error(counter) == 0) continue;
      names_by_cause[ExplainCounterError(counters.error(counter))].emplace_back(
          CounterName(counter));
      break;
    }
  }
  std::vector<std::string> sentences;
  sentences.reserve(names_by_cause.size());
  for (const auto& [cause, names] : names_by_cause) {
    sentences.push_back(absl::StrCat("can't count ", absl::StrJoin(names, ", "), ": ", cause));
  }
  return sentences;
}

}  // namespace wideprof
