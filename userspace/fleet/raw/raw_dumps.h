// The dumps of a store as they were delivered, in STORE/raw. Any number of threads and processes
// may use them at once.
//
//   ASSIGN_OR_RETURN(RawDumps raw, RawDumps::Open(store));
//   ASSIGN_OR_RETURN(bool is_new, raw.Accept({.key = host_id + "/" + cursor, ...}, bytes));
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof::fleet {

// What the bearer of a dump knows about it.
struct Delivery {
  // Of a time in the dump, which may be any number at all.
  int64_t OnOurClock(int64_t unix_ns) const {
    return static_cast<int64_t>(static_cast<uint64_t>(unix_ns) - clock_skew_ns);
  }

  // Identifies the dump for ever, by whichever road it comes and however it was thinned.
  std::string key;
  std::string host;                           // empty for the name in the dump
  std::string host_id;                        // empty if unknown
  std::map<std::string, std::string> labels;  // the inventory's; they win over the dump's own
  double weight = 1;                          // 1 / the chance of being picked
  std::string campaign;                       // empty for none
  int64_t received_unix_ns = 0;               // 0 for now
  int64_t clock_skew_ns = 0;                  // how far its host's clock was ahead
  bool has_spare_counters = false;            // another dump has its host's counters for that time
  bool operator==(const Delivery&) const = default;
};

// A dump's name in the store: 32 hex digits.
std::string DumpIdOf(absl::string_view key);

struct RejectedDump {
  std::string id;
  std::string reason;
};

// A dump is pending from when it is accepted until ingest settles or rejects it.
class RawDumps {
 public:
  // Makes the folders if they are missing.
  static absl::StatusOr<RawDumps> Open(const std::string& store);

  // Once this succeeds the dump survives a power loss. Returns false, and changes nothing, if the
  // store has that key already. The bytes are not looked at. A rejected key may be tried again.
  absl::StatusOr<bool> Accept(const Delivery& delivery, absl::string_view dump) const;
  // Whether Accept would return false, to save fetching the dump.
  bool Has(absl::string_view key) const;

  // Ids, in no order.
  std::vector<std::string> Pending() const;
  bool IsPending(absl::string_view id) const;
  absl::StatusOr<Delivery> DeliveryOf(absl::string_view id) const;
  // The dump's bytes, which every `wideprof` command reads.
  std::string PathOf(absl::string_view id) const;

  // Its samples are in the tables.
  absl::Status Settle(absl::string_view id) const;
  // Moves it to STORE/raw/rejected, beside a file with the reason.
  absl::Status Reject(absl::string_view id, absl::string_view reason) const;
  std::vector<RejectedDump> Rejected() const;
  // Forgets it, key and all.
  void Remove(absl::string_view id) const;

  // Removes rejected dumps from before that time, and some of what crashes left over a day ago.
  void Sweep(int64_t rejected_before_unix_ns) const;

 private:
  explicit RawDumps(std::string folder) : folder_(std::move(folder)) {}
  std::string PendingPath(absl::string_view id) const;
  std::string KeptFolder(absl::string_view id) const;
  std::string KeptPath(absl::string_view id, absl::string_view extension) const;
  bool HasId(absl::string_view id) const;

  std::string folder_;
};

}  // namespace wideprof::fleet
