// Which files make up the store. Each change writes a new catalog, so it is all there or not at
// all, and a reader goes on seeing the files of the catalog that it began with.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "userspace/base/file.h"
#include "userspace/fleet/store/tables.h"

namespace wideprof::fleet {

inline constexpr int64_t kHourUs = 3'600'000'000;

struct StoreFile {
  Table table = Table::kSamples;
  int64_t shard = 0;
  int64_t hour = 0;  // since 1970; only its day counts for a dictionary or a daily roll-up
  std::string name;  // never used again
  // A segment's name; or a dictionary's edition, which changes when its frames are renamed.
  std::string owner;
  int64_t rows = 0;
  int64_t bytes = 0;
  // Both inclusive: a segment's times in microseconds, or a dictionary's ids.
  int64_t first = 0;
  int64_t last = 0;
  int64_t received_unix_ns = 0;       // of a segment's latest dump
  int64_t raw_bytes = 0;              // of a segment's dumps
  std::vector<std::string> segments;  // those that a daily roll-up sums

  // "tables/samples/day=2027-01-04/NAME.parquet"
  std::string RelativePath() const;
};

using StoreFiles = std::vector<const StoreFile*>;

// Its files by table; nullptr for a roll-up that it lacks.
struct Segment {
  std::array<const StoreFile*, kTableCount> files{};
  const StoreFile* operator[](Table table) const { return files[static_cast<size_t>(table)]; }
  const StoreFile& samples() const { return *(*this)[Table::kSamples]; }
};

struct Shard {
  int64_t id = 0;
  int64_t day = 0;  // since 1970
  std::string edition;
  std::array<StoreFiles, kDictionaryTables.size()> dictionary;
  std::map<std::string, Segment> segments;
  const StoreFile* daily = nullptr;

  const StoreFiles& parts(Table table) const { return dictionary[static_cast<size_t>(table)]; }
  int64_t RowsOf(Table table) const;
  bool IsInDaily(const std::string& segment) const;
};

// The store at one moment. No file of it is removed while it lives.
class Snapshot {
 public:
  // Fails with kNotFound if the folder holds no store.
  static absl::StatusOr<Snapshot> Take(const std::string& store);
  Snapshot(Snapshot&&) = default;
  Snapshot& operator=(Snapshot&&) = default;

  const std::string& store() const { return store_; }
  uint64_t generation() const { return generation_; }
  const std::vector<StoreFile>& files() const { return files_; }
  const std::map<int64_t, Shard>& shards() const { return shards_; }

  // Makes the store this process's working folder, and its paths relative.
  absl::Status Enter();

  StoreFiles FilesOf(Table table) const;
  std::string PathOf(const StoreFile& file) const;
  // For a FROM clause. There must be at least one.
  std::string Sql(const StoreFiles& files) const;

 private:
  Snapshot() = default;

  std::string store_;
  Fd pin_;
  uint64_t generation_ = 0;
  std::vector<StoreFile> files_;
  std::map<int64_t, Shard> shards_;
};

// Makes an empty store, unless there is one.
absl::Status MakeStore(const std::string& store);

// Keeps out all other changes to the catalog, for as long as the descriptor is open.
absl::StatusOr<Fd> LockCatalog(const std::string& store);
// Makes `files` the store, under that lock.
absl::Status WriteCatalog(const Snapshot& latest, const StoreFiles& files);
// Removes the catalogs that nobody reads, and then the files that are in none.
absl::Status RemoveUnusedFiles(const std::string& store);

// Makes this process the shard's only writer. The descriptor is not valid if it has another.
absl::StatusOr<Fd> TryLockShard(const std::string& store, int64_t shard);

}  // namespace wideprof::fleet
