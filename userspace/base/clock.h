// The clocks that samples are stamped with, in nanoseconds.
#pragma once

#include <cstdint>
#include <ctime>

namespace wideprof {

inline constexpr int64_t kMillisecondNs = 1'000'000;
inline constexpr int64_t kSecondNs = 1'000'000'000;

inline int64_t ToNanoseconds(const timespec& time) {
  return time.tv_sec * kSecondNs + time.tv_nsec;
}

inline int64_t ReadClockNs(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return ToNanoseconds(now);
}

// CLOCK_MONOTONIC as the kernel's records carry it, without the offset of a time namespace.
int64_t MonotonicNs();

inline int64_t UnixNs() { return ReadClockNs(CLOCK_REALTIME); }

}  // namespace wideprof
