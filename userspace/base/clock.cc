#include "userspace/base/clock.h"

#include <sstream>

#include "userspace/base/file.h"

namespace wideprof {

int64_t MonotonicNs() {
  static const int64_t offset_ns = [] {
    std::istringstream line(ReadFirstLine("/proc/self/timens_offsets"));
    std::string clock;
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
    line >> clock >> seconds >> nanoseconds;
    return seconds * kSecondNs + nanoseconds;
  }();
  return ReadClockNs(CLOCK_MONOTONIC) - offset_ns;
}

}  // namespace wideprof
