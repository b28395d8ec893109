// What the collector's parts share. All of it belongs to the event loop's thread, but where a
// member says otherwise.
#pragma once

#include <array>
#include <functional>
#include <string>

#include "userspace/fleet/collect/daemon_requests.h"
#include "userspace/fleet/collect/intake.h"
#include "userspace/fleet/collect/listing.h"
#include "userspace/fleet/collect/saved_state.h"
#include "userspace/fleet/collect/threads.h"

namespace wideprof::fleet {

enum class Road { kPull, kPush, kRound, kCampaign };
inline constexpr std::array kRoadNames = {"pull", "push", "round", "campaign"};

// Since the start.
struct CollectCounts {
  std::array<uint64_t, kRoadNames.size()> dumps{};
  std::array<uint64_t, kRoadNames.size()> failures{};
  uint64_t dump_bytes = 0;
  uint64_t duplicates = 0;
  uint64_t missed_windows = 0;
  uint64_t binaries = 0;
  uint64_t binary_failures = 0;
  uint64_t store_failures = 0;
  uint64_t inventory_failures = 0;
};

// What became of a dump.
struct Receipt {
  Inspection inspection;
  absl::StatusOr<bool> is_new = false;  // a failure is the store's, not the host's
  uint64_t bytes = 0;
};

struct Core {
  // For any thread. A damaged dump is stored too, for ingest to set aside.
  Receipt Store(const Delivery& delivery, const Body& dump, Inspection inspection) const;
  // Counts it, and wants its binaries of a host that is pulled.
  void Note(Road road, HostRecord& host, const Receipt& receipt, const std::string& cursor);
  void NoteGap(HostRecord& host, const SpoolGap& gap);
  // Sets one of the host's errors, and logs a change.
  void NoteHealth(HostRecord& host, std::string& error, const absl::Status& status) const;
  // Logs the first of a run of failures to write.
  void NoteStore(const absl::Status& status);
  // Also learns the host's ID and clock.
  void List(const HostPointer& host, const api::DumpListRequest& request,
            std::function<void(absl::StatusOr<Listing>)> on_end);

  // Runs `work` on a writer's thread, and then `then` here, with its result.
  void OffLoop(auto work, auto then) {
    writers.Add([this, work = std::move(work), then = std::move(then)] {
      mailbox.Post([then, result = work()] { then(result); });
    });
  }

  // These four are for any thread.
  const CollectConfig& config;
  const std::function<void(absl::string_view)> log;
  const Intake intake;
  Mailbox& mailbox;

  const bool is_once;
  EventLoop& loop;
  DaemonRequests requests;
  // Called, on any thread, with each dump that is new.
  std::function<void(const Delivery&, const Inspection&)> on_stored;
  HostTable hosts;
  WantedBinaries wanted{config};
  std::vector<RoundsOnlySpan> rounds_only;
  CollectCounts counts;
  absl::Status store_health;
  // Most of their time is spent waiting for the disk.
  Workers writers{8, "fleet-writer"};
};

}  // namespace wideprof::fleet
