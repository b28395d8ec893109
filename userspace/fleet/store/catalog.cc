#include "userspace/fleet/store/catalog.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"
#include "userspace/base/durable.h"

namespace wideprof::fleet {
namespace {

// The last line tells a whole catalog from one that was cut short.
constexpr absl::string_view kFirstLine = "wideprof store 1\n";
constexpr absl::string_view kLastLine = "end\n";

std::string CatalogPath(const std::string& store, uint64_t generation) {
  return absl::StrCat(store, "/catalog/", generation);
}

// In ascending order.
std::vector<uint64_t> Generations(const std::string& store) {
  std::vector<uint64_t> generations;
  for (const std::string& name : ListFolder(store + "/catalog")) {
    if (uint64_t number = 0; absl::SimpleAtoi(name, &number)) generations.push_back(number);
  }
  std::sort(generations.begin(), generations.end());
  return generations;
}

bool ParseLine(absl::string_view line, StoreFile& file) {
  const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
  int64_t* const numbers[] = {&file.shard,
                              &file.hour,
                              &file.rows,
                              &file.bytes,
                              &file.first,
                              &file.last,
                              &file.received_unix_ns,
                              &file.raw_bytes};
  constexpr size_t kTexts = 3;
  if (words.size() < kTexts + std::size(numbers)) return false;
  size_t table = 0;
  while (table < kTableCount && words[0] != SchemaOf(static_cast<Table>(table)).name) ++table;
  file.table = static_cast<Table>(table);
  file.name = std::string(words[1]);
  file.owner = std::string(words[2]);
  for (size_t i = 0; i < std::size(numbers); ++i) {
    if (!absl::SimpleAtoi(words[kTexts + i], numbers[i])) return false;
  }
  for (size_t i = kTexts + std::size(numbers); i < words.size(); ++i) {
    file.segments.emplace_back(words[i]);
  }
  return table < kTableCount && !absl::StrContains(file.name, '/');
}

absl::StatusOr<std::vector<StoreFile>> ReadCatalog(int fd, const std::string& path) {
  const absl::StatusOr<std::string> text = ReadAll(fd, 1 << 30);
  RETURN_IF_ERROR(WithContext(text.status(), "can't read " + path));
  absl::string_view lines = *text;
  bool valid = absl::ConsumePrefix(&lines, kFirstLine) && absl::ConsumeSuffix(&lines, kLastLine);
  std::vector<StoreFile> files;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    valid = valid && ParseLine(line, files.emplace_back());
  }
  if (valid) return files;
  return absl::DataLossError(
      absl::StrCat(path, " is corrupt, or of another version of wideprof: see \"Rebuilding\" in ",
                   "docs/fleet-store.md"));
}

std::map<int64_t, Shard> GroupByShard(const std::vector<StoreFile>& files) {
  std::map<int64_t, Shard> shards;
  for (const StoreFile& file : files) {
    Shard& shard = shards[file.shard];
    shard.id = file.shard;
    shard.day = file.hour / 24;
    if (IsDictionary(file.table)) {
      shard.edition = file.owner;
      shard.dictionary[static_cast<size_t>(file.table)].push_back(&file);
    } else if (file.table == Table::kDaily) {
      shard.daily = &file;
    } else {
      shard.segments[file.owner].files[static_cast<size_t>(file.table)] = &file;
    }
  }
  return shards;
}

bool RemoveUnlessLocked(const std::string& path) {
  const absl::StatusOr<Fd> lock = LockPath(path, LOCK_EX | LOCK_NB);
  if (!lock.ok() || !lock->valid()) return false;
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return !error;
}

}  // namespace

std::string StoreFile::RelativePath() const {
  return absl::StrCat("tables/", SchemaOf(table).name,
                      "/day=", absl::FormatCivilTime(absl::CivilDay(1970) + hour / 24), "/", name,
                      ".parquet");
}

int64_t Shard::RowsOf(Table table) const {
  int64_t rows = 0;
  for (const StoreFile* part : parts(table)) rows += part->rows;
  return rows;
}

bool Shard::IsInDaily(const std::string& segment) const {
  return daily != nullptr && std::ranges::find(daily->segments, segment) != daily->segments.end();
}

absl::StatusOr<Snapshot> Snapshot::Take(const std::string& store) {
  Snapshot snapshot;
  std::error_code error;
  snapshot.store_ = std::filesystem::canonical(store, error);
  // A catalog may be replaced and removed between the listing and the lock.
  for (int attempt = 0; attempt < 100; ++attempt) {
    const std::vector<uint64_t> generations = Generations(store);
    if (generations.empty() && attempt < 2) continue;
    if (generations.empty()) {
      if (access((store + "/catalog").c_str(), R_OK) != 0 && errno != ENOENT) {
        return ErrnoError(absl::StrCat("can't read the store in ", store));
      }
      return absl::NotFoundError(absl::StrCat("there is no store in ", store,
                                              ": make one with wideprof-fleet ingest or collect"));
    }
    snapshot.generation_ = generations.back();
    const std::string path = CatalogPath(store, snapshot.generation_);
    absl::StatusOr<Fd> pin = LockPath(path, LOCK_SH);
    if (!PathExists(path)) continue;
    ASSIGN_OR_RETURN(snapshot.pin_, std::move(pin));
    ASSIGN_OR_RETURN(snapshot.files_, ReadCatalog(snapshot.pin_.get(), path));
    snapshot.shards_ = GroupByShard(snapshot.files_);
    return snapshot;
  }
  return absl::UnavailableError(absl::StrCat("can't read the catalog of ", store));
}

absl::Status Snapshot::Enter() {
  if (chdir(store_.c_str()) != 0) return ErrnoError("can't enter " + store_);
  store_ = ".";
  return absl::OkStatus();
}

StoreFiles Snapshot::FilesOf(Table table) const {
  StoreFiles found;
  for (const StoreFile& file : files_) {
    if (file.table == table) found.push_back(&file);
  }
  return found;
}

std::string Snapshot::PathOf(const StoreFile& file) const {
  return absl::StrCat(store_, "/", file.RelativePath());
}

std::string Snapshot::Sql(const StoreFiles& files) const {
  std::vector<std::string> paths;
  for (const StoreFile* file : files) paths.push_back(PathOf(*file));
  return SqlFiles(paths);
}

absl::Status MakeStore(const std::string& store) {
  for (const char* folder : {"/catalog", "/tables", "/_locks", "/_work"}) {
    RETURN_IF_ERROR(MakeFolders(store + folder));
  }
  ASSIGN_OR_RETURN(const Fd lock, LockCatalog(store));
  if (!Generations(store).empty()) return absl::OkStatus();
  return ReplaceFile(CatalogPath(store, 0), absl::StrCat(kFirstLine, kLastLine));
}

absl::StatusOr<Fd> LockCatalog(const std::string& store) {
  return LockPath(store + "/catalog", LOCK_EX);
}

absl::Status WriteCatalog(const Snapshot& latest, const StoreFiles& files) {
  std::string text(kFirstLine);
  for (const StoreFile* file : files) {
    absl::StrAppend(&text, SchemaOf(file->table).name, " ", file->name, " ", file->owner, " ",
                    absl::StrJoin({file->shard, file->hour, file->rows, file->bytes, file->first,
                                   file->last, file->received_unix_ns, file->raw_bytes},
                                  " "));
    for (const std::string& segment : file->segments) absl::StrAppend(&text, " ", segment);
    text += '\n';
  }
  absl::StrAppend(&text, kLastLine);
  const std::vector<uint64_t> earlier = Generations(latest.store());
  RETURN_IF_ERROR(ReplaceFile(CatalogPath(latest.store(), latest.generation() + 1), text));
  for (const uint64_t generation : earlier)
    RemoveUnlessLocked(CatalogPath(latest.store(), generation));
  return absl::OkStatus();
}

absl::Status RemoveUnusedFiles(const std::string& store) {
  ASSIGN_OR_RETURN(const Fd lock, LockCatalog(store));
  ASSIGN_OR_RETURN(const Snapshot latest, Snapshot::Take(store));
  for (const std::string& name : ListFolder(store + "/_work")) {
    RemoveUnlessLocked(absl::StrCat(store, "/_work/", name));
  }
  absl::flat_hash_set<std::string> used;
  for (const StoreFile& file : latest.files()) used.insert(file.name + ".parquet");
  for (const std::string& name : ListFolder(store + "/catalog")) {
    const std::string path = absl::StrCat(store, "/catalog/", name);
    if (path != CatalogPath(store, latest.generation()) && !RemoveUnlessLocked(path)) {
      ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
      ASSIGN_OR_RETURN(const std::vector<StoreFile> files, ReadCatalog(file.get(), path));
      for (const StoreFile& kept : files) used.insert(kept.name + ".parquet");
    }
  }
  for (size_t table = 0; table < kTableCount; ++table) {
    const std::string days = absl::StrCat(store, "/tables/", SchemaOf(Table(table)).name, "/");
    for (const std::string& day : ListFolder(days)) {
      for (const std::string& name : ListFolder(days + day)) {
        if (!used.contains(name)) unlink(absl::StrCat(days, day, "/", name).c_str());
      }
      rmdir((days + day).c_str());
    }
  }
  for (const std::string& name : ListFolder(store + "/_locks")) {
    int64_t shard = 0;
    if (!absl::SimpleAtoi(name, &shard) || latest.shards().contains(shard)) continue;
    RemoveUnlessLocked(absl::StrCat(store, "/_locks/", name));
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> TryLockShard(const std::string& store, int64_t shard) {
  const std::string path = absl::StrCat(store, "/_locks/", shard);
  // So that a new shard's lock is not removed as unused before it is taken.
  ASSIGN_OR_RETURN(const Fd lock, LockCatalog(store));
  RETURN_IF_ERROR(OpenFile(path, O_RDONLY | O_CREAT, 0660).status());
  return LockPath(path, LOCK_EX | LOCK_NB);
}

}  // namespace wideprof::fleet
