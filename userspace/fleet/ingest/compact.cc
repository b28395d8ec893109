#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/durable.h"
#include "userspace/fleet/ingest/upkeep.h"

namespace wideprof::fleet {
namespace {

// A merge sorts its rows in memory.
constexpr int64_t kMaxMergedRows = 12'000'000;
// What still grows is merged once it has so many files.
constexpr size_t kFilesWhileGrowing = 8;
constexpr int64_t kRowsToRollUpEarly = 1'000'000;

bool IsCurrentHour(int64_t hour) {
  constexpr int64_t kGraceUs = kHourUs / 12;
  const int64_t now_us = UnixNs() / 1000;
  return hour * kHourUs - kGraceUs <= now_us && now_us < (hour + 1) * kHourUs + kGraceUs;
}

// The smallest files, but none so much larger than the rest that it would be rewritten often.
StoreFiles ChooseToMerge(StoreFiles files, size_t least) {
  constexpr int64_t kTrivialRows = 100'000;
  std::ranges::sort(files, {}, &StoreFile::rows);
  int64_t rows = 0;
  size_t chosen = 0;
  for (size_t i = 0; i < files.size() && rows + files[i]->rows <= kMaxMergedRows; ++i) {
    if (files[i]->rows <= std::max(4 * rows, kTrivialRows)) chosen = i + 1;
    rows += files[i]->rows;
  }
  files.resize(chosen < least ? 0 : chosen);
  return files;
}

// All but the name, rows and bytes of a file that has what `files` have.
StoreFile UnionOf(const StoreFiles& files) {
  StoreFile all = *files[0];
  for (const StoreFile* file : absl::MakeSpan(files).subspan(1)) {
    all.first = std::min(all.first, file->first);
    all.last = std::max(all.last, file->last);
    all.received_unix_ns = std::max(all.received_unix_ns, file->received_unix_ns);
    all.raw_bytes += file->raw_bytes;
  }
  return all;
}

// The work on one shard. Each step is a change of its own, and needs a new snapshot.
class ShardCompaction {
 public:
  ShardCompaction(const StoreAccess& store, const Snapshot& snapshot, const Shard& shard,
                  UpkeepReport& report)
      : store_(store), snapshot_(snapshot), shard_(shard), report_(report) {}

  // Returns false if there was nothing to do.
  absl::StatusOr<bool> Step() {
    for (const auto step : {&ShardCompaction::MergeDictionary, &ShardCompaction::MergeSegments,
                            &ShardCompaction::RollUpSegment, &ShardCompaction::RollUpDay}) {
      RETURN_IF_ERROR((this->*step)());
      if (change_ == nullptr) continue;
      RETURN_IF_ERROR(change_->Commit());
      return true;
    }
    return false;
  }

 private:
  absl::Status Add(StoreFile file, const std::string& select, const StoreFiles& replaced) {
    if (change_ == nullptr) {
      ASSIGN_OR_RETURN(change_, Change::Begin(store_.folder, *store_.database));
    }
    for (const StoreFile* old : replaced) change_->Remove(*old);
    return change_->Add(std::move(file), select);
  }

  absl::Status Merge(const StoreFiles& files, const std::string& owner) {
    StoreFile merged = UnionOf(files);
    merged.owner = owner;
    report_.merged_files += files.size();
    return Add(
        merged,
        absl::StrCat("FROM ", snapshot_.Sql(files), " ORDER BY ", SchemaOf(merged.table).order),
        files);
  }

  absl::Status MergeDictionary() {
    for (const StoreFiles& parts : shard_.dictionary) {
      const StoreFiles chosen = ChooseToMerge(parts, kFilesWhileGrowing);
      if (!chosen.empty()) RETURN_IF_ERROR(Merge(chosen, shard_.edition));
    }
    return absl::OkStatus();
  }

  absl::Status MergeSegments() {
    std::map<int64_t, StoreFiles> of_hour;
    for (const auto& [name, segment] : shard_.segments) {
      if (!shard_.IsInDaily(name)) of_hour[segment.samples().hour].push_back(&segment.samples());
    }
    for (const auto& [hour, samples] : of_hour) {
      const StoreFiles chosen =
          ChooseToMerge(samples, IsCurrentHour(hour) ? kFilesWhileGrowing : 2);
      if (chosen.empty()) continue;
      const std::string name = UniqueName();
      for (const Table table : kSegmentTables) {
        StoreFiles files;
        for (const StoreFile* file : chosen)
          files.push_back(shard_.segments.at(file->owner)[table]);
        RETURN_IF_ERROR(Merge(files, name));
      }
      for (const StoreFile* file : chosen) {
        const StoreFile* rollup = shard_.segments.at(file->owner)[Table::kHourly];
        if (rollup != nullptr) change_->Remove(*rollup);
      }
      break;
    }
    return absl::OkStatus();
  }

  // A value stops at 2^63, which is 292 years of CPU time in one stack.
  absl::Status RollUp(Table table, const StoreFiles& from, StoreFile file,
                      const StoreFiles& replaced) {
    file.table = table;
    ++report_.rollups;
    return Add(
        std::move(file),
        absl::StrCat("SELECT ", shard_.id, "::BIGINT AS shard, o.", SchemaOf(table).name,
                     "_group AS source, s.node, sum(s.count)::BIGINT AS count, ",
                     "least(sum(s.value), ", INT64_MAX, ")::BIGINT AS value FROM ",
                     snapshot_.Sql(from), " s JOIN ", snapshot_.Sql(shard_.parts(Table::kSources)),
                     " o ON o.id = s.source GROUP BY 2, 3 ORDER BY 2, 3"),
        replaced);
  }

  absl::Status RollUpSegment() {
    for (const auto& [name, segment] : shard_.segments) {
      const StoreFile& samples = segment.samples();
      if (segment[Table::kHourly] != nullptr || samples.rows == 0) continue;
      if (IsCurrentHour(samples.hour) && samples.rows < kRowsToRollUpEarly) continue;
      return RollUp(Table::kHourly, {&samples}, samples, {});
    }
    return absl::OkStatus();
  }

  absl::Status RollUpDay() {
    StoreFiles from;
    int64_t rows = 0;
    for (const auto& [name, segment] : shard_.segments) {
      const StoreFile* hourly = segment[Table::kHourly];
      if (hourly == nullptr || IsCurrentHour(hourly->hour) || shard_.IsInDaily(name)) continue;
      from.push_back(hourly);
      rows += hourly->rows;
    }
    // Not for every straggler, since all of it is written again.
    if (shard_.daily == nullptr ? from.size() < 2 : from.empty() || rows < shard_.daily->rows / 8) {
      return absl::OkStatus();
    }
    std::vector<std::string> segments;
    for (const StoreFile* hourly : from) segments.push_back(hourly->owner);
    StoreFiles replaced;
    if (shard_.daily != nullptr) {
      from.push_back(replaced.emplace_back(shard_.daily));
      segments.insert(segments.end(), shard_.daily->segments.begin(), shard_.daily->segments.end());
    }
    StoreFile daily = UnionOf(from);
    daily.segments = std::move(segments);
    return RollUp(Table::kDaily, from, std::move(daily), replaced);
  }

  const StoreAccess& store_;
  const Snapshot& snapshot_;
  const Shard& shard_;
  UpkeepReport& report_;
  std::unique_ptr<Change> change_;
};

}  // namespace

absl::Status Compact(const StoreAccess& store, const std::stop_token& stop, UpkeepReport& report) {
  ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Take(store.folder));
  std::vector<int64_t> shards;
  for (const auto& [id, shard] : snapshot.shards()) shards.push_back(id);
  for (const int64_t id : shards) {
    while (!stop.stop_requested()) {
      ASSIGN_OR_RETURN(const bool changed,
                       ShardCompaction(store, snapshot, snapshot.shards().at(id), report).Step());
      if (!changed) break;
      ASSIGN_OR_RETURN(snapshot, Snapshot::Take(store.folder));
    }
  }
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
