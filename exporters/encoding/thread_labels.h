// Gives one number to the threads whose labels are the same, so that their samples can be summed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// `describe` encodes a thread's labels, and is called only for the threads that are asked about.
template <typename Describe>
class ThreadLabels {
 public:
  ThreadLabels(const Profile& profile, Describe describe)
      : profile_(profile), describe_(describe), classes_(profile.threads.size(), kUnseen) {}

  uint32_t Of(ThreadId thread) {
    if (classes_[thread] != kUnseen) return classes_[thread];
    const auto [entry, added] = ids_.try_emplace(describe_(profile_.threads[thread]), ids_.size());
    if (added) texts_.push_back(entry->first);
    return classes_[thread] = entry->second;
  }
  const std::string& TextOf(ThreadId thread) { return texts_[Of(thread)]; }

 private:
  static constexpr uint32_t kUnseen = UINT32_MAX;

  const Profile& profile_;
  Describe describe_;
  std::vector<uint32_t> classes_;
  absl::flat_hash_map<std::string, uint32_t> ids_;
  std::vector<std::string> texts_;
};

}  // namespace wideprof
