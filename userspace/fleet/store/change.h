// One atomic change to a store. Its files are written aside, and nobody sees any before Commit.
// After a failure or a crash the store is as it was.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "userspace/fleet/store/catalog.h"

namespace wideprof::fleet {

class Change {
 public:
  static absl::StatusOr<std::unique_ptr<Change>> Begin(const std::string& store,
                                                       const Database& database);
  ~Change();

  // Each writes a new file, and gives it its name, rows and bytes. Threads may add at once.
  absl::Status Add(StoreFile file, const std::string& select);
  // `fill` gives every column but the shard.
  absl::Status Add(StoreFile file, size_t rows, RowSource::Fill fill);
  void Remove(const StoreFile& file) { removed_.insert(file.name); }

  // `check` sees the store as it is, with other changes held off, and may refuse this one.
  absl::Status Commit(absl::FunctionRef<absl::Status(const Snapshot&)> check = [](const Snapshot&) {
    return absl::OkStatus();
  });

 private:
  Change(std::string store, const Database& database)
      : store_(std::move(store)), database_(database) {}

  const std::string store_;
  const Database& database_;
  std::string folder_;
  Fd folder_lock_;
  std::mutex mutex_;
  std::vector<StoreFile> added_;
  absl::flat_hash_set<std::string> removed_;
};

}  // namespace wideprof::fleet
