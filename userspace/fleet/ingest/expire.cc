#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/fleet/ingest/upkeep.h"

namespace wideprof::fleet {
namespace {

uint64_t BytesOf(const Segment& segment) {
  uint64_t bytes = segment.samples().raw_bytes;
  for (const StoreFile* file : segment.files) bytes += file == nullptr ? 0 : file->bytes;
  return bytes;
}

// What goes with a shard's last segment.
uint64_t OwnBytesOf(const Shard& shard) {
  uint64_t bytes = shard.daily == nullptr ? 0 : shard.daily->bytes;
  for (const StoreFiles& parts : shard.dictionary) {
    for (const StoreFile* part : parts) bytes += part->bytes;
  }
  return bytes;
}

std::vector<const Segment*> ChooseSegments(const Snapshot& snapshot, int64_t before_unix_ns,
                                           uint64_t max_bytes) {
  std::vector<const Segment*> segments;
  std::map<int64_t, size_t> left_in_shard;
  uint64_t bytes = 0;
  for (const auto& [id, shard] : snapshot.shards()) {
    left_in_shard[id] = shard.segments.size();
    if (!shard.segments.empty()) bytes += OwnBytesOf(shard);
    for (const auto& [name, segment] : shard.segments)
      bytes += BytesOf(*segments.emplace_back(&segment));
  }
  std::ranges::sort(segments, {}, [](const Segment* segment) {
    return std::pair(segment->samples().received_unix_ns, segment->samples().hour);
  });
  size_t chosen = 0;
  for (const Segment* segment : segments) {
    if (bytes <= max_bytes && segment->samples().received_unix_ns >= before_unix_ns) break;
    ++chosen;
    bytes -= BytesOf(*segment);
    const int64_t shard = segment->samples().shard;
    if (--left_in_shard[shard] == 0) bytes -= OwnBytesOf(snapshot.shards().at(shard));
  }
  segments.resize(chosen);
  return segments;
}

absl::Status RemoveSegments(const StoreAccess& store, const Snapshot& snapshot,
                            const std::vector<const Segment*>& segments, UpkeepReport& report) {
  // The raw dumps go first: after a crash the tables still list them, and a full disk gains the
  // room for a new catalog.
  for (const Segment* segment : segments) {
    RETURN_IF_ERROR(store.database->Run(
        "SELECT id FROM " + snapshot.Sql({(*segment)[Table::kDumps]}), [&](const Chunk& chunk) {
          for (size_t row = 0; row < chunk.size(); ++row) store.raw.Remove(chunk.Text(0, row));
          report.expired_dumps += chunk.size();
        }));
  }
  ASSIGN_OR_RETURN(const auto change, Change::Begin(store.folder, *store.database));
  for (const Segment* segment : segments) {
    for (const StoreFile* file : segment->files) {
      if (file != nullptr) change->Remove(*file);
    }
    const Shard& shard = snapshot.shards().at(segment->samples().shard);
    if (shard.IsInDaily(segment->samples().owner)) change->Remove(*shard.daily);
  }
  return change->Commit();
}

absl::Status RemoveEmptyShards(const StoreAccess& store) {
  ASSIGN_OR_RETURN(const Snapshot before, Snapshot::Take(store.folder));
  for (const auto& [id, was] : before.shards()) {
    if (!was.segments.empty()) continue;
    ASSIGN_OR_RETURN(const Fd lock, TryLockShard(store.folder, id));
    ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store.folder));
    const Shard& shard = snapshot.shards().at(id);
    if (!lock.valid() || !shard.segments.empty()) continue;
    ASSIGN_OR_RETURN(const auto change, Change::Begin(store.folder, *store.database));
    for (const StoreFiles& parts : shard.dictionary) {
      for (const StoreFile* part : parts) change->Remove(*part);
    }
    RETURN_IF_ERROR(change->Commit());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Expire(const StoreAccess& store, const Retention& retention, UpkeepReport& report) {
  const int64_t before_unix_ns = UnixNs() - retention.max_age_ns;
  store.raw.Sweep(before_unix_ns);
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store.folder));
  const std::vector<const Segment*> segments =
      ChooseSegments(snapshot, before_unix_ns, retention.max_bytes);
  if (!segments.empty()) RETURN_IF_ERROR(RemoveSegments(store, snapshot, segments, report));
  return RemoveEmptyShards(store);
}

}  // namespace wideprof::fleet
