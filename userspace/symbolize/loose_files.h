// The files in the --symbols folders that are in no store's layout, and so may be called anything.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/job.h"

namespace wideprof {

// The regular files in and below `folder`, but for those in a store's own subfolders.
absl::StatusOr<std::vector<std::string>> ListLooseFiles(const std::string& folder);

// Once they are listed, several threads may use it at once.
class LooseFiles {
 public:
  using Paths = std::vector<std::string>;

  absl::Status List(const std::string& folder);

  // Changes when any of them does; 0 if there are none.
  uint64_t signature() const { return signature_; }

  Paths OfSize(uint64_t size) const { return In(by_size_, size); }
  Paths Named(absl::string_view name) const { return In(by_name_, name); }
  // With none, those that may not be read. The first call inspects them all.
  absl::StatusOr<Paths> OfBuild(JobRunner& runner, const std::string& build_id);

 private:
  static Paths In(const auto& table, const auto& key) {
    const auto found = table.find(key);
    return found == table.end() ? Paths() : found->second;
  }

  Paths paths_;
  uint64_t signature_ = 0;
  absl::flat_hash_map<uint64_t, Paths> by_size_;
  absl::flat_hash_map<std::string, Paths> by_name_;
  std::mutex inspection_lock_;
  absl::flat_hash_map<std::string, Paths> by_build_;
  Paths unreadable_;
};

}  // namespace wideprof
