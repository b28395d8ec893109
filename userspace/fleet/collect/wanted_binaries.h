// The binaries that dumps refer to and the store lacks, and which host is to give each. One host is
// asked at a time, so a binary crosses the network once. It belongs to the event loop's thread.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "userspace/fleet/config/collect_config.h"

namespace wideprof::fleet {

// As one host has it.
struct BinarySource {
  std::string sha256;
  uint64_t size = 0;
  std::string host;    // its key in the table
  std::string cursor;  // of a window that refers to it, if there is one yet
  uint32_t failures = 0;
};

class WantedBinaries {
 public:
  explicit WantedBinaries(const CollectConfig& config) : config_(config) {}

  // For a host that is pulled.
  void Offer(BinarySource source);
  // One to fetch now, from a host that is not already giving one.
  std::optional<BinarySource> Take(int64_t now_ns);
  // `is_final`: this host will not give it, however often it is asked.
  void Fail(const BinarySource& source, bool is_final, int64_t now_ns);

  // For a host that pushes: whether to ask it. Others are then not asked for a while.
  bool Ask(const BinarySource& source, int64_t now_ns);
  // The size that it may have, if that host was asked. Others wait until Got or EndAsk.
  std::optional<uint64_t> BeginUpload(const std::string& sha256, const std::string& name);
  void EndAsk(const std::string& sha256);

  void Got(const std::string& sha256);
  // Gives hosts that failed another chance. Call it every few seconds.
  void Expire(int64_t now_ns);

  size_t size() const { return wanted_.size() + asks_.size(); }
  size_t fetching() const { return busy_hosts_.size(); }
  std::vector<BinarySource> Sources() const;

 private:
  struct Wanted {
    std::deque<BinarySource> sources;  // the first is next
    int64_t not_before_ns = 0;         // INT64_MAX while it is fetched
  };
  struct Asked {
    BinarySource source;
    int64_t until_ns = 0;
  };

  bool HasRefused(const BinarySource& source) const;
  void NoteRefusal(const BinarySource& source);
  bool Reserve(const BinarySource& source);
  void Release(const BinarySource& source);

  const CollectConfig& config_;
  std::map<std::string, Wanted> wanted_;
  absl::flat_hash_map<std::string, Asked> asks_;
  absl::flat_hash_map<std::string, uint32_t> count_by_host_;
  absl::flat_hash_set<std::string> busy_hosts_;
  absl::flat_hash_set<size_t> refusals_;  // hashes of a host and a binary
  int64_t refusals_until_ns_ = 0;
};

}  // namespace wideprof::fleet
