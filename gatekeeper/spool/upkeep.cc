#include "gatekeeper/spool/upkeep.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "exporters/dump/reader.h"
#include "gatekeeper/spool/folder.h"
#include "gatekeeper/spool/thinning.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"

namespace wideprof {
namespace {

// Readers and new windows wait for a round, so a long thinning is spread over several.
constexpr int64_t kMaxThinningNs = kSecondNs / 2;
constexpr int64_t kRetryMs = 10'000;
constexpr uint64_t kDiskBlockBytes = 4096;

uint32_t HashOfEvents(const std::vector<Event>& events) {
  std::string text;
  for (const Event& event : events) {
    absl::StrAppend(&text, event.name, "/", event.unit, "/", event.core_type, "/",
                    event.frequency_hz, ";");
  }
  return static_cast<uint32_t>(std::hash<std::string>()(text));
}

class Round {
 public:
  Round(SpoolFolder folder, UpkeepReport& report)
      : folder_(std::move(folder)), index_(report.index), counters_(report.counters) {}

  absl::Status Recover(const BootTime& now);
  absl::Status Work(const UpkeepOrder& order, absl::string_view dump);
  int64_t DueMs(const SpoolLimits& limits) const;

 private:
  absl::Status MoveHead(const SpoolHead& head);
  absl::Status AdvanceSequence(uint64_t next_sequence);
  absl::Status DropOldest(size_t count, uint64_t& counter);
  absl::Status Thin(SpoolWindow& window, uint32_t level);
  absl::Status ShrinkTo(uint64_t bytes);
  absl::Status Store(uint64_t sequence, absl::string_view dump, uint64_t max_bytes);

  const SpoolFolder folder_;
  SpoolIndex& index_;
  SpoolCounters& counters_;
  SpoolHead head_;
  int64_t now_ms_ = 0;  // on the spool's clock
  const int64_t thinning_deadline_ns_ = MonotonicNs() + kMaxThinningNs;
};

absl::Status Round::MoveHead(const SpoolHead& head) {
  if (head != head_) RETURN_IF_ERROR(folder_.Rename(FileNameOf(head_), FileNameOf(head)));
  head_ = head;
  return absl::OkStatus();
}

absl::Status Round::AdvanceSequence(uint64_t next_sequence) {
  RETURN_IF_ERROR(MoveHead({head_.epoch, next_sequence, head_.boot, head_.clock_offset_ms}));
  index_.next_sequence = next_sequence;
  return absl::OkStatus();
}

absl::Status Round::Recover(const BootTime& now) {
  // A round that was killed may have named a window without making that durable.
  RETURN_IF_ERROR(folder_.Sync());
  ASSIGN_OR_RETURN(SpoolScan scan, folder_.Scan());
  for (const std::string& name : scan.leftovers) RETURN_IF_ERROR(folder_.Remove(name));
  head_ = scan.head.value_or(SpoolHead{RandomNumber()});
  if (!scan.head) RETURN_IF_ERROR(folder_.Store(FileNameOf(head_), ""));

  SpoolHead head = head_;
  head.next_sequence = scan.index.next_sequence;
  if (head.boot != now.boot) {
    // At least this boot's uptime has passed since the newest window.
    const std::vector<SpoolWindow>& windows = scan.index.windows;
    head.boot = now.boot;
    head.clock_offset_ms = windows.empty() ? 0 : windows.back().stored_ms;
  }
  RETURN_IF_ERROR(MoveHead(head));
  now_ms_ = now.uptime_ms + head_.clock_offset_ms;
  index_ = std::move(scan.index);
  index_.epoch = head_.epoch;
  for (SpoolWindow& window : index_.windows) window.cursor.epoch = head_.epoch;
  return absl::OkStatus();
}

absl::Status Round::DropOldest(size_t count, uint64_t& counter) {
  absl::Status status;
  auto end = index_.windows.begin();
  for (; count > 0; --count, ++end, ++counter) {
    status = folder_.Remove(FileNameOf(*end));
    if (!status.ok()) break;
  }
  index_.windows.erase(index_.windows.begin(), end);
  return status;
}

absl::Status Round::Thin(SpoolWindow& window, uint32_t level) {
  ASSIGN_OR_RETURN(Dump dump, ReadDump(folder_.PathOf(FileNameOf(window))));
  if (!dump.whole) return absl::DataLossError("a window was cut short");
  const std::string bytes =
      ThinWindow(std::move(dump.profile), window.thinning, level, RandomNumber());
  SpoolWindow thinned = window;
  thinned.thinning = level;
  thinned.bytes = bytes.size();
  RETURN_IF_ERROR(folder_.Store(FileNameOf(thinned), bytes));
  ++counters_.thinned;
  return folder_.Remove(FileNameOf(std::exchange(window, thinned)));
}

absl::Status Round::ShrinkTo(uint64_t bytes) {
  uint64_t total = index_.bytes();
  // The newest windows, which are the ones that people look at, keep a quarter of the room.
  uint64_t newer = total;
  for (SpoolWindow& window : index_.windows) {
    if (total <= bytes || newer <= bytes / 4) break;
    newer -= window.bytes;
    while (total > bytes && window.thinning < kMaxThinning) {
      if (MonotonicNs() > thinning_deadline_ns_) return absl::OkStatus();
      const uint64_t before = window.bytes;
      const bool one_step_may_do = total - bytes < before / 2;
      const absl::Status status =
          Thin(window, one_step_may_do ? window.thinning + 1 : kMaxThinning);
      total = total - before + window.bytes;
      // With no room even for that, only dropping helps. A damaged window waits for its turn.
      if (absl::IsResourceExhausted(status)) newer = 0;
      if (!status.ok()) break;
    }
  }
  size_t count = 0;
  for (; total > bytes; ++count) total -= index_.windows[count].bytes;
  return DropOldest(count, counters_.dropped);
}

absl::Status Round::Store(uint64_t sequence, absl::string_view dump, uint64_t max_bytes) {
  ASSIGN_OR_RETURN(Dump parsed, ParseDump(dump, "a new window"));
  if (!parsed.whole) return absl::DataLossError("a new window is not a whole dump");
  SpoolWindow window = {.cursor = {head_.epoch, sequence},
                        .start_unix_ns = parsed.profile.header.start_unix_ns,
                        .duration_ns = parsed.profile.totals.duration_ns,
                        .events_hash = HashOfEvents(parsed.profile.header.events),
                        .stored_ms = now_ms_};
  std::string thinned;
  if (dump.size() > max_bytes) {
    window.thinning = kMaxThinning;
    dump = thinned = ThinWindow(std::move(parsed.profile), 0, kMaxThinning, RandomNumber());
  }
  if (dump.size() > max_bytes) {
    return absl::OutOfRangeError(absl::StrCat("even thinned, one window takes ",
                                              FormatBytes(dump.size()), ". Raise spool_limit"));
  }
  window.bytes = dump.size();
  RETURN_IF_ERROR(ShrinkTo(max_bytes - window.bytes));
  absl::Status status = folder_.Store(FileNameOf(window), dump);
  if (absl::IsResourceExhausted(status)) {
    ++counters_.disk_full;
    // Little enough that one who takes all that we free does not empty the spool at once, and
    // enough that the next round has room to thin in.
    const uint64_t wanted = 2 * (window.bytes + kDiskBlockBytes);
    for (int tries = 0; tries < 2 && absl::IsResourceExhausted(status); ++tries) {
      RETURN_IF_ERROR(ShrinkTo(index_.bytes() - std::min(index_.bytes(), wanted)));
      RETURN_IF_ERROR(folder_.Sync());  // some filesystems free blocks only then
      status = folder_.Store(FileNameOf(window), dump);
    }
  }
  RETURN_IF_ERROR(status);
  index_.windows.push_back(window);
  ++counters_.written;
  return absl::OkStatus();
}

absl::Status Round::Work(const UpkeepOrder& order, absl::string_view dump) {
  // Recover has put the head past every window, so any of them may go.
  const std::vector<SpoolWindow>& windows = index_.windows;
  const int64_t oldest_ms = now_ms_ - order.limits.retention_ns / kMillisecondNs;
  const auto is_young = [&](const SpoolWindow& window) { return window.stored_ms > oldest_ms; };
  RETURN_IF_ERROR(
      DropOldest(std::ranges::find_if(windows, is_young) - windows.begin(), counters_.expired));
  RETURN_IF_ERROR(DropOldest(windows.size() - std::min(windows.size(), kMaxSpoolWindows - 1),
                             counters_.dropped));

  const uint64_t sequence = head_.next_sequence + order.skipped;
  if (dump.empty()) {
    RETURN_IF_ERROR(AdvanceSequence(sequence));
    return ShrinkTo(order.limits.max_bytes);
  }
  // The number is spent first, so that a window that fails, or is killed, shows as a gap. On a disk
  // too full for that, the window's own name spends it.
  AdvanceSequence(sequence + 1).IgnoreError();
  RETURN_IF_ERROR(Store(sequence, dump, order.limits.max_bytes));
  index_.next_sequence = sequence + 1;
  return absl::OkStatus();
}

int64_t Round::DueMs(const SpoolLimits& limits) const {
  if (index_.windows.empty()) return INT64_MAX;
  if (index_.bytes() > limits.max_bytes) return 0;
  // A little late, so that while windows come, their rounds do the expiring too.
  const int64_t retention_ms = limits.retention_ns / kMillisecondNs;
  return index_.windows.front().stored_ms - head_.clock_offset_ms + retention_ms +
         retention_ms / 1000;
}

}  // namespace

BootTime BootTime::Now() {
  static const uint64_t boot =
      std::hash<std::string>()(ReadFirstLine("/proc/sys/kernel/random/boot_id"));
  return {boot, ReadClockNs(CLOCK_BOOTTIME) / kMillisecondNs};
}

UpkeepReport KeepUpSpool(const std::string& folder, const UpkeepOrder& order,
                         absl::string_view dump) {
  UpkeepReport report = {.due_ms = order.now.uptime_ms + kRetryMs};
  report.status = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(SpoolFolder locked, SpoolFolder::Lock(folder, SpoolFolder::Use::kWrite));
    Round round(std::move(locked), report);
    RETURN_IF_ERROR(round.Recover(order.now));
    RETURN_IF_ERROR(round.Work(order, dump));
    report.due_ms = round.DueMs(order.limits);
    return absl::OkStatus();
  }();
  report.counters.lost = !dump.empty() && report.counters.written == 0 ? 1 : 0;
  return report;
}

absl::StatusOr<SpoolIndex> RecoverSpool(const std::string& folder, const BootTime& now) {
  UpkeepReport report;
  ASSIGN_OR_RETURN(SpoolFolder locked, SpoolFolder::Lock(folder, SpoolFolder::Use::kWrite));
  RETURN_IF_ERROR(Round(std::move(locked), report).Recover(now));
  return std::move(report.index);
}

}  // namespace wideprof
