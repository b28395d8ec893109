// Replies that took long to make from cached results, until the store changes. For any thread.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "gatekeeper/api/protocol.h"

namespace wideprof::fleet {

class RecentReplies {
 public:
  // `generation` is the store's, from before the reply was made.
  std::optional<api::Response> Find(uint64_t generation, const api::Query& query) {
    const std::lock_guard lock(mutex_);
    const auto found = replies_.find(query);
    if (generation != generation_ || found == replies_.end()) return std::nullopt;
    return found->second;
  }

  void Keep(uint64_t generation, const api::Query& query, const api::Response& reply) {
    const std::lock_guard lock(mutex_);
    if (generation != generation_ || bytes_ > kMaxBytes || replies_.size() >= kMaxReplies) {
      replies_.clear();
      bytes_ = 0;
      generation_ = generation;
    }
    if (replies_.try_emplace(query, reply).second) bytes_ += reply.body.size();
  }

 private:
  static constexpr size_t kMaxBytes = 64 << 20;
  static constexpr size_t kMaxReplies = 256;

  std::mutex mutex_;
  uint64_t generation_ = 0;
  size_t bytes_ = 0;
  absl::flat_hash_map<api::Query, api::Response> replies_;
};

}  // namespace wideprof::fleet
