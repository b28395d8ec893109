// The perf events that run the sampling program. Subscriptions that count the same thing share one,
// in a numbered slot, and it fires at whatever rate it is last told.
#pragma once

#include <array>
#include <optional>

#include "absl/container/btree_map.h"
#include "userspace/sampler/events.h"
#include "userspace/sampler/programs.h"

namespace wideprof {

class EventSources {
 public:
  // What the subscribers of a slot need between them.
  struct Demand {
    CpuList cpus;
    // For an event with a fixed period `hz` is 0, and for a counter with a frequency `period` is.
    uint32_t hz = 0;
    uint64_t period = 0;
    bool operator==(const Demand&) const = default;
  };

  explicit EventSources(SamplerPrograms& programs) : programs_(programs) {}

  // The slot that has this event, or a free one that has it from now on.
  absl::StatusOr<int> SlotFor(const SampledEvent& event);

  // Opens, retunes and closes the slot's events to match. With no CPUs the slot is free again.
  absl::Status Meet(int slot, Demand demand);

  // The CPU has been offline, so its events are dead. The next Meet opens new ones.
  void Forget(int cpu);

 private:
  struct Source {
    Fd event;
    Fd link;
  };
  struct Slot {
    SampledEvent event;
    Demand demand;
    absl::btree_map<int, Source> sources;  // by CPU
  };

  absl::StatusOr<Source> Open(int slot, int cpu);

  SamplerPrograms& programs_;
  std::array<std::optional<Slot>, WP_MAX_EVENTS> slots_;
};

}  // namespace wideprof
