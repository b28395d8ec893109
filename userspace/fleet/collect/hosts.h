// What the collector knows of each host. It all belongs to the event loop's thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "gatekeeper/spool/window.h"
#include "userspace/client/inventory.h"
#include "userspace/fleet/raw/raw_dumps.h"

namespace wideprof::fleet {

// A host that is both in the inventory and pushes has one record for each road.
struct HostRecord {
  bool pushes() const { return url.empty(); }
  // In the table.
  std::string key() const;
  // From the time that it gave for the present.
  void NoteClock(int64_t host_unix_s, int64_t now_unix_ns);
  void NoteGap(const SpoolGap& gap);
  Delivery DeliveryOf(std::string dump_key) const;
  // The same for either road. The start tells apart the windows of a spool that was put back from
  // a snapshot, and gives its cursors again.
  Delivery DeliveryOf(const SpoolCursor& window, int64_t start_unix_ms) const;

  std::string name;
  std::string url;  // empty if it pushes
  std::string host_id;
  std::map<std::string, std::string> labels;
  bool is_listed = false;
  SpoolCursor cursor;  // every window up to here is in the store, or is a gap
  int64_t last_contact_unix_ns = 0;
  std::string pull_error;  // both are empty once that kind of request has succeeded again
  std::string profile_error;
  uint32_t pull_failures = 0;  // in a row
  uint32_t profile_failures = 0;
  uint64_t dumps = 0;
  uint64_t missed_windows = 0;
  std::vector<SpoolGap> gaps;  // the latest few
  int64_t clock_skew_s = 0;    // how far ahead it is; 0 if that is too little to tell

  int64_t paced_until_ns = 0;  // not saved
};

using HostPointer = std::shared_ptr<HostRecord>;

class HostTable {
 public:
  void Restore(const std::vector<HostRecord>& saved);
  // A host that has left keeps its cursor for a while, in case it comes back.
  void SetInventory(const std::vector<client::InventoryHost>& inventory);
  void ForgetOld(int64_t now_unix_ns);

  // A host ID is part of each dump's key, so whoever could use another's could hide its dumps.
  // These two fail if it is another host's.
  absl::Status ClaimId(const HostPointer& host, const std::string& host_id, int64_t now_unix_ns);
  absl::StatusOr<HostPointer> FindPusher(const std::string& name, const std::string& host_id,
                                         int64_t now_unix_ns);
  bool HasPushedSince(const std::string& name, int64_t unix_ns) const;

  // Null if there is none.
  HostPointer Find(const std::string& key) const;
  const std::map<std::string, HostPointer>& all() const { return by_key_; }

 private:
  void Add(const HostPointer& host);
  void Remove(HostPointer host);
  std::vector<HostPointer> PushersNamed(const std::string& name) const;

  std::map<std::string, HostPointer> by_key_;
  std::multimap<std::string, HostPointer> by_id_;
  absl::flat_hash_map<std::string, std::map<std::string, std::string>> labels_by_name_;
};

bool IsHostId(absl::string_view text);

}  // namespace wideprof::fleet
