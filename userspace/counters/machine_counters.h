// Counting perf events on each CPU, kept open as CPUs come and go.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "userspace/counters/row.h"
#include "userspace/sampler/machine_changes.h"
#include "userspace/sampler/pmus.h"

namespace wideprof {

struct CounterChoice {
  size_t counters = kCounterCount;   // the first so many
  bool switches_and_faults = false;  // as software events, which cost a little at each
  CpuList cpus;                      // empty for all
};

class CpuCounters {
 public:
  // Replaces the events, and keeps what the old ones had counted. `pmu` may be null.
  void Open(int cpu, const CorePmu* pmu, const CounterChoice& choice);

  // What was counted since the last call. It has no CPU time.
  Usage Take();

  const std::string& core_type() const { return core_type_; }
  // -1 if the counter could not be opened, and then `error` is the errno.
  int fd(size_t counter) const { return events_[counter].fd.get(); }
  int error(size_t counter) const { return events_[counter].error; }

 private:
  struct OpenEvent {
    Fd fd;
    int error = 0;
    CounterReading last;
    CounterReading Take();
  };

  std::string core_type_;
  std::array<OpenEvent, kCounterCount> events_;
  OpenEvent switches_;
  OpenEvent faults_;
  Usage carried_;
};

class MachineCounters {
 public:
  // Counting starts at once. A counter that the machine lacks is no failure: see ExplainAbsent.
  static absl::StatusOr<std::unique_ptr<MachineCounters>> Open(CounterChoice choice,
                                                               EventLoop& loop);

  // Call after each turn of the loop. Returns the CPUs that have come online, and have new events.
  CpuList FollowHotplug();

  // Every chosen CPU that has been online.
  std::map<int, CpuCounters>& cpus() { return cpus_; }

  // A sentence for each reason why counters could not be opened.
  std::vector<std::string> ExplainAbsent() const;

 private:
  MachineCounters() = default;
  CpuList OpenCpus(CpuList cpus);

  CounterChoice choice_;
  std::unique_ptr<MachineChanges> changes_;
  std::map<int, CpuCounters> cpus_;
  bool has_pmu_ = false;
};

}  // namespace wideprof
