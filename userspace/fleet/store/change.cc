#include "userspace/fleet/store/change.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/durable.h"

namespace wideprof::fleet {
namespace {

// Version 2 packs the differences between integers, but Spark can't read how it writes doubles.
const char* ParquetVersionFor(const TableSchema& schema) {
  const auto is_real = [](const Column& column) { return column.type == ColumnType::kReal; };
  return absl::c_any_of(schema.columns, is_real) ? "V1" : "V2";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Change>> Change::Begin(const std::string& store,
                                                      const Database& database) {
  std::unique_ptr<Change> change(new Change(std::filesystem::absolute(store), database));
  change->folder_ = absl::StrCat(change->store_, "/_work/", UniqueName());
  // So that the folder is not removed as abandoned before it is locked.
  ASSIGN_OR_RETURN(const Fd lock, LockCatalog(store));
  if (mkdir(change->folder_.c_str(), 0770) != 0) {
    return ErrnoError(absl::StrCat("can't write in ", store));
  }
  ASSIGN_OR_RETURN(change->folder_lock_, LockPath(change->folder_, LOCK_EX));
  return change;
}

Change::~Change() {
  std::error_code left_for_upkeep;
  std::filesystem::remove_all(folder_, left_for_upkeep);
}

absl::Status Change::Add(StoreFile file, const std::string& select) {
  file.name = UniqueName();
  const std::string path = absl::StrCat(folder_, "/", file.name);
  RETURN_IF_ERROR(database_.Run(
      absl::StrCat("COPY (", select, ") TO ", SqlText(path),
                   " (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, PARQUET_VERSION ",
                   ParquetVersionFor(SchemaOf(file.table)), ")"),
      [&](const Chunk& count) { file.rows = count.BigInt(0, 0); }));
  RETURN_IF_ERROR(SyncPath(path));
  std::error_code error;
  file.bytes = std::filesystem::file_size(path, error);
  const std::lock_guard lock(mutex_);
  added_.push_back(std::move(file));
  return absl::OkStatus();
}

absl::Status Change::Add(StoreFile file, size_t rows, RowSource::Fill fill) {
  const int64_t shard = file.shard;
  const auto fill_all = [&](size_t row, RowWriter& writer) { fill(row, writer.BigInt(shard)); };
  RowSource source(SchemaOf(file.table).columns, rows, fill_all);
  return Add(std::move(file), "FROM " + source.Sql());
}

absl::Status Change::Commit(absl::FunctionRef<absl::Status(const Snapshot&)> check) {
  ASSIGN_OR_RETURN(const Fd lock, LockCatalog(store_));
  ASSIGN_OR_RETURN(const Snapshot latest, Snapshot::Take(store_));
  RETURN_IF_ERROR(check(latest));
  StoreFiles files;
  for (const StoreFile& file : latest.files()) {
    if (!removed_.contains(file.name)) files.push_back(&file);
  }
  if (files.size() + removed_.size() != latest.files().size()) {
    return absl::AbortedError("another process changed the same files");
  }
  absl::flat_hash_set<std::string> folders;
  for (const StoreFile& file : added_) {
    const std::filesystem::path path = latest.PathOf(file);
    if (folders.insert(path.parent_path()).second) RETURN_IF_ERROR(MakeFolders(path.parent_path()));
    if (rename(absl::StrCat(folder_, "/", file.name).c_str(), path.c_str()) != 0) {
      return ErrnoError(absl::StrCat("can't write ", path.c_str()));
    }
    files.push_back(&file);
  }
  for (const std::string& folder : folders) RETURN_IF_ERROR(SyncPath(folder));
  return WriteCatalog(latest, files);
}

}  // namespace wideprof::fleet
