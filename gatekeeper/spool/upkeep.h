// All that changes the spool's folder. A round keeps nothing from the one before: it locks and
// reads the folder, so it may be killed at any moment.
#pragma once

#include <cstdint>
#include <string>

#include "gatekeeper/spool/window.h"

namespace wideprof {

// The oldest are dropped beyond this, which bounds the daemon's index.
inline constexpr size_t kMaxSpoolWindows = 50'000;

struct SpoolLimits {
  int64_t retention_ns = 0;
  uint64_t max_bytes = 0;
  bool operator==(const SpoolLimits&) const = default;
};

// All but the last count windows.
struct SpoolCounters {
  uint64_t written = 0;
  uint64_t lost = 0;  // never written
  uint64_t thinned = 0;
  uint64_t expired = 0;
  uint64_t dropped = 0;    // for room
  uint64_t disk_full = 0;  // times that a window did not fit at first
};

// Age is measured on this and never on the wall clock, which can step. So the time for which the
// machine was off does not count.
struct BootTime {
  static BootTime Now();

  uint64_t boot = 0;  // differs after a reboot
  int64_t uptime_ms = 0;
};

struct UpkeepOrder {
  SpoolLimits limits;
  BootTime now;
  // Windows before this one that never got here. Their sequence numbers become a gap.
  uint64_t skipped = 0;
};

struct UpkeepReport {
  absl::Status status;
  SpoolCounters counters;
  // Every window in it is durable. Its epoch is 0 if the folder could not be read.
  SpoolIndex index;
  // When there is work again even without a new window, as BootTime::uptime_ms.
  int64_t due_ms = 0;
};

// Expires, thins and drops windows, and stores `dump` unless it is empty.
UpkeepReport KeepUpSpool(const std::string& folder, const UpkeepOrder& order,
                         absl::string_view dump);

// Only makes the folder, or tidies it after a crash.
absl::StatusOr<SpoolIndex> RecoverSpool(const std::string& folder, const BootTime& now);

}  // namespace wideprof
