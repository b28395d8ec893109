// The database and the shards' dictionaries that queries share, loaded when first needed.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "userspace/fleet/store/dictionary.h"

namespace wideprof::fleet {

class Dictionaries {
 public:
  absl::StatusOr<const Database*> database();

  // Has at least the entries that `shard` has; without `stacks`, only the sources.
  absl::StatusOr<std::shared_ptr<const Dictionary>> Get(const Snapshot& snapshot,
                                                        const Shard& shard, bool stacks);

 private:
  struct Entry {
    std::mutex loading;
    std::shared_ptr<const Dictionary> dictionary;
    // Under `mutex_`.
    uint64_t last_use = 0;
    size_t bytes = 0;
  };
  using Key = std::tuple<int64_t, bool, std::string>;

  std::shared_ptr<Entry> Use(const Key& key, size_t bytes);

  std::once_flag opened_;
  absl::StatusOr<std::unique_ptr<Database>> database_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Entry>> entries_;
  uint64_t uses_ = 0;
};

}  // namespace wideprof::fleet
