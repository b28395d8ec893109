#include "userspace/fleet/ingest/upkeep.h"

namespace wideprof::fleet {
namespace {

absl::StatusOr<bool> HasNewSymbols(const StoreAccess& store, const Snapshot& snapshot,
                                   const Shard& shard) {
  Dictionary dictionary;
  RETURN_IF_ERROR(dictionary.Load(*store.database, snapshot, shard, {Table::kBinaries}));
  return std::ranges::any_of(dictionary.binaries, [&](const StoredBinary& stored) {
    return store.namer.VersionOf(stored.binary) != stored.symbols_version;
  });
}

absl::StatusOr<bool> HasLeavesIn(const StoreAccess& store, const Snapshot& snapshot,
                                 const Segment& segment,
                                 const absl::flat_hash_set<int32_t>& binaries) {
  bool found = false;
  RETURN_IF_ERROR(store.database->Run(
      "SELECT DISTINCT binary_id FROM " + snapshot.Sql({segment[Table::kLeaves]}),
      [&](const Chunk& chunk) {
        for (size_t row = 0; row < chunk.size(); ++row)
          found |= binaries.contains(chunk.Int(0, row));
      }));
  return found;
}

absl::StatusOr<std::vector<SampleRun>> ReadRuns(const StoreAccess& store, const Snapshot& snapshot,
                                                const StoreFile& samples) {
  std::vector<SampleRun> runs;
  RETURN_IF_ERROR(store.database->Run(
      "SELECT dump, source, time, node, frame, count, value FROM " + snapshot.Sql({&samples}),
      [&](const Chunk& in) {
        for (size_t row = 0; row < in.size(); ++row) {
          const auto key = std::tuple(in.BigInt(0, row), in.Int(1, row), in.BigInt(2, row));
          if (runs.empty() ||
              key != std::tie(runs.back().dump, runs.back().source, runs.back().time_us)) {
            runs.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key)});
          }
          runs.back().rows.push_back(
              {in.Int(3, row), in.Int(4, row), in.BigInt(5, row), in.BigInt(6, row)});
        }
      }));
  return runs;
}

// Gives each row whose frame is no longer in the functions of its node the node that it is in.
absl::Status MoveLeaves(std::vector<SampleRun>& runs, DictionaryWriter& dictionary) {
  const Dictionary& data = dictionary.data();
  absl::flat_hash_map<std::pair<int32_t, int32_t>, int32_t> moved;
  for (SampleRun& run : runs) {
    for (SampleRow& row : run.rows) {
      if (static_cast<size_t>(row.node) >= data.nodes.size() ||
          static_cast<size_t>(row.frame) >= data.frames.size()) {
        return absl::DataLossError("a file of samples is corrupt");
      }
      const int32_t peer = dictionary.PeerOf(row.frame);
      if (peer == dictionary.PeerOf(data.nodes[row.node].frame)) continue;
      const auto [entry, added] = moved.try_emplace({row.node, peer});
      if (added) entry->second = dictionary.SiblingOf(row.node, peer);
      row.node = entry->second;
    }
    SortAndJoin(run.rows);
  }
  return absl::OkStatus();
}

absl::Status RenameShard(const StoreAccess& store, const Snapshot& snapshot, const Shard& shard) {
  ASSIGN_OR_RETURN(const auto dictionary, DictionaryWriter::Load(*store.database, snapshot, shard));
  std::vector<int32_t> old_peers(dictionary->data().frames.size());
  for (size_t id = 0; id < old_peers.size(); ++id) old_peers[id] = dictionary->PeerOf(id);
  RETURN_IF_ERROR(store.namer.Rename(*dictionary));
  // Those in which frames that were alike now differ.
  absl::flat_hash_set<int32_t> split_binaries;
  for (size_t id = 0; id < old_peers.size(); ++id) {
    if (dictionary->PeerOf(id) == dictionary->PeerOf(old_peers[id])) continue;
    split_binaries.insert(dictionary->data().frames[id].binary);
  }

  ASSIGN_OR_RETURN(const auto change, Change::Begin(store.folder, *store.database));
  for (const auto& [name, segment] : shard.segments) {
    if (split_binaries.empty()) break;
    ASSIGN_OR_RETURN(const bool is_affected, HasLeavesIn(store, snapshot, segment, split_binaries));
    if (!is_affected) continue;
    ASSIGN_OR_RETURN(std::vector<SampleRun> runs, ReadRuns(store, snapshot, segment.samples()));
    RETURN_IF_ERROR(MoveLeaves(runs, *dictionary));
    RETURN_IF_ERROR(SaveSamples(runs, segment.samples(), *change));
    change->Remove(segment.samples());
    if (segment[Table::kHourly] != nullptr) change->Remove(*segment[Table::kHourly]);
    if (shard.IsInDaily(name)) change->Remove(*shard.daily);
  }
  for (const StoreFiles& parts : shard.dictionary) {
    for (const StoreFile* part : parts) change->Remove(*part);
  }
  RETURN_IF_ERROR(dictionary->Save(*change));
  return change->Commit();
}

}  // namespace

absl::Status Rename(const StoreAccess& store, const std::stop_token& stop, UpkeepReport& report) {
  ASSIGN_OR_RETURN(const Snapshot before, Snapshot::Take(store.folder));
  for (const auto& [id, shard] : before.shards()) {
    if (stop.stop_requested()) break;
    ASSIGN_OR_RETURN(const bool is_due, HasNewSymbols(store, before, shard));
    if (!is_due) continue;
    ASSIGN_OR_RETURN(const Fd lock, TryLockShard(store.folder, id));
    if (!lock.valid()) continue;
    ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store.folder));
    RETURN_IF_ERROR(RenameShard(store, snapshot, snapshot.shards().at(id)));
    ++report.renamed_shards;
  }
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
