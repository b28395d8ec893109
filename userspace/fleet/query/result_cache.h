// Results by their keys, in memory and in STORE/_cache/results. A key names the files that its
// result rests on, so nothing goes stale, and the least recently used make room. In a store that
// can't be written there is only the memory.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace wideprof::fleet {

class ResultCache {
 public:
  explicit ResultCache(const std::string& store) : folder_(store + "/_cache/results") {}

  // Null if it is not there.
  std::shared_ptr<const std::string> Find(absl::string_view key);
  void Keep(absl::string_view key, std::string result);

 private:
  struct Entry {
    std::shared_ptr<const std::string> result;
    uint64_t last_use;
  };

  std::shared_ptr<const std::string> Hold(const std::string& name, std::string result);
  void TrimFolder() const;

  const std::string folder_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> held_;
  size_t held_bytes_ = 0;
  uint64_t uses_ = 0;
};

}  // namespace wideprof::fleet
