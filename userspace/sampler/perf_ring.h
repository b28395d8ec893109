// A perf event, and the buffer that the kernel writes its records to.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/base/file.h"

namespace wideprof {

// Opens an event that covers one CPU. On failure the descriptor is invalid, and errno says why.
Fd OpenPerfEvent(perf_event_attr attributes, int cpu, int group_leader = -1);
Fd OpenPerfEventOnThisThread(const perf_event_attr& attributes);

// Thousands of descriptors are needed on a large machine.
void RaiseDescriptorLimit();

class PerfRing {
 public:
  // `bytes` is a power of two.
  static absl::StatusOr<PerfRing> Open(const perf_event_attr& attributes, int cpu, size_t bytes);

  int fd() const { return event_.get(); }

  // Offers the unread records until `take` declines one. They stay valid until Release.
  void Peek(absl::FunctionRef<bool(const perf_event_header&)> take);
  // Gives the space of the taken records back to the kernel.
  void Release();

  // Whether the kernel may have dropped a record for want of room.
  bool IsNearlyFull() const;

 private:
  PerfRing() = default;
  perf_event_mmap_page& control() const { return *memory_.as<perf_event_mmap_page>(); }

  Fd event_;
  SharedMemory memory_;
  const char* data_ = nullptr;
  uint64_t size_ = 0;
  uint64_t released_ = 0;
  uint64_t taken_ = 0;
  std::vector<uint64_t> unwrapped_;  // the one record that runs over the buffer's end
};

}  // namespace wideprof
