#include "userspace/sampler/perf_ring.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace wideprof {

namespace {

Fd OpenFor(pid_t tid, int cpu, perf_event_attr attributes, int group_leader = -1) {
  attributes.size = sizeof attributes;
  return Fd(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, cpu, group_leader, PERF_FLAG_FD_CLOEXEC)));
}

}  // namespace

Fd OpenPerfEvent(perf_event_attr attributes, int cpu, int group_leader) {
  return OpenFor(-1, cpu, attributes, group_leader);
}

Fd OpenPerfEventOnThisThread(const perf_event_attr& attributes) {
  return OpenFor(0, -1, attributes);
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

absl::StatusOr<PerfRing> PerfRing::Open(const perf_event_attr& attributes, int cpu, size_t bytes) {
  PerfRing ring;
  ring.event_ = OpenPerfEvent(attributes, cpu);
  if (!ring.event_.valid()) {
    return ErrnoError(absl::StrCat("can't open a perf buffer on CPU ", cpu));
  }
  const size_t page = getpagesize();
  ring.size_ = std::max(bytes, page);
  ASSIGN_OR_RETURN(ring.memory_, SharedMemory::Map(ring.event_.get(), page + ring.size_));
  ring.data_ = ring.memory_.as<char>() + page;
  return ring;
}

void PerfRing::Peek(absl::FunctionRef<bool(const perf_event_header&)> take) {
  const uint64_t head = std::atomic_ref(control().data_head).load(std::memory_order_acquire);
  while (taken_ != head) {
    const uint64_t offset = taken_ & (size_ - 1);
    const auto* record = reinterpret_cast<const perf_event_header*>(data_ + offset);
    const size_t size = record->size;
    if (offset + size > size_) {
      unwrapped_.resize((size + 7) / 8);
      auto* whole = reinterpret_cast<char*>(unwrapped_.data());
      std::memcpy(whole, record, size_ - offset);
      std::memcpy(whole + (size_ - offset), data_, size - (size_ - offset));
      record = reinterpret_cast<const perf_event_header*>(whole);
    }
    if (!take(*record)) return;
    taken_ += size;
  }
}

void PerfRing::Release() {
  if (released_ == taken_) return;
  released_ = taken_;
  std::atomic_ref(control().data_tail).store(released_, std::memory_order_release);
}

bool PerfRing::IsNearlyFull() const {
  constexpr uint64_t kLargestRecord = PATH_MAX + 256;
  const uint64_t head = std::atomic_ref(control().data_head).load(std::memory_order_acquire);
  return head - released_ + kLargestRecord > size_;
}

}  // namespace wideprof
