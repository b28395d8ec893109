#include "userspace/fleet/ingest/ingester.h"

#include <algorithm>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "exporters/dump/start_time.h"
#include "userspace/base/durable.h"
#include "userspace/base/parallel.h"

namespace wideprof::fleet {
namespace {

// These bound the memory of a writer, and of a query for each shard.
constexpr uint64_t kParsedBytesAtOnce = 16 << 20;
constexpr size_t kSegmentRows = 6'000'000;
constexpr size_t kSegmentDumps = 20'000;
constexpr size_t kShardNodes = 24'000'000;
constexpr size_t kShardFrames = 6'000'000;
constexpr size_t kShardSources = 500'000;

bool HasRoom(size_t nodes, size_t frames, size_t sources) {
  return nodes < kShardNodes && frames < kShardFrames && sources < kShardSources;
}

bool HasRoom(const Dictionary& data) {
  return HasRoom(data.nodes.size(), data.frames.size(), data.sources.size());
}

// kDataLoss and kOutOfRange are the dump's own fault. Any other failure may pass.
absl::StatusOr<ParsedDump> ParseOne(const RawDumps& raw, const std::string& id) {
  ASSIGN_OR_RETURN(Delivery delivery, raw.DeliveryOf(id));
  if (!PathExists(raw.PathOf(id))) return absl::DataLossError("its file is gone");
  ASSIGN_OR_RETURN(Dump dump, ReadDump(raw.PathOf(id)));
  // It would stand for its recording, and a whole copy that came later would count as a repeat.
  if (!dump.whole) {
    return absl::DataLossError(
        "it is cut short. Ingest a whole copy, or what there is: wideprof export FILE -o "
        "NEW.wprof");
  }
  int64_t& own_start_ns = dump.profile.header.start_unix_ns;
  own_start_ns = delivery.OnOurClock(own_start_ns);
  ASSIGN_OR_RETURN(DumpFacts facts, DumpFacts::Of(id, std::move(delivery), dump));
  return ParsedDump{std::move(facts), std::move(dump.profile)};
}

}  // namespace

absl::StatusOr<IngestReport> Ingester::Ingest(std::vector<std::string> ids,
                                              const std::stop_token& stop) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  std::erase_if(ids, [&](const std::string& id) { return !store_.raw.IsPending(id); });
  std::vector<Queued> queued(ids.size());
  ParallelFor(ids.size(), [&](size_t i, size_t /*worker*/) {
    const std::string path = store_.raw.PathOf(ids[i]);
    std::error_code gone;
    const uint64_t bytes = std::filesystem::file_size(path, gone);
    const Delivery delivery = store_.raw.DeliveryOf(ids[i]).value_or(Delivery());
    const int64_t start_ns = delivery.OnOurClock(PeekStartUnixNs(path).value_or(0));
    queued[i] = {std::max<int64_t>(0, start_ns), ids[i], gone ? 0 : bytes};
  });
  std::ranges::stable_sort(queued, {}, &Queued::start_unix_ns);

  const absl::Cleanup unlock = [&] { shard_lock_.Reset(); };
  IngestReport report;
  for (absl::Span<const Queued> queue = queued; !queue.empty() && !stop.stop_requested();) {
    const absl::Status status = IngestSegment(queue, report);
    if (queue.empty()) queue = queued = std::exchange(misplaced_, {});
    if (status.ok()) continue;
    dictionary_.reset();
    shard_lock_.Reset();
    // A rival committed some of the same dumps first. The next try leaves those out.
    if (!absl::IsAborted(status)) return WithContext(status, "can't ingest into " + store_.folder);
  }
  return report;
}

absl::StatusOr<std::vector<ParsedDump>> Ingester::Parse(absl::Span<const Queued> dumps,
                                                        IngestReport& report) {
  std::vector<absl::StatusOr<ParsedDump>> results(dumps.size());
  ParallelFor(dumps.size(),
              [&](size_t i, size_t /*worker*/) { results[i] = ParseOne(store_.raw, dumps[i].id); });
  std::vector<ParsedDump> parsed;
  for (size_t i = 0; i < dumps.size(); ++i) {
    const absl::Status& status = results[i].status();
    const std::string& id = dumps[i].id;
    if (status.ok() && results[i]->facts.header.start_unix_ns != dumps[i].start_unix_ns) {
      misplaced_.push_back({results[i]->facts.header.start_unix_ns, id, dumps[i].bytes});
    } else if (status.ok()) {
      parsed.push_back(*std::move(results[i]));
    }
    if (status.ok() || !store_.raw.IsPending(id)) continue;
    if (!absl::IsDataLoss(status) && !absl::IsOutOfRange(status)) return status;
    const std::string reason =
        absl::StrReplaceAll(status.message(), {{store_.raw.PathOf(id), "it"}});
    RETURN_IF_ERROR(store_.raw.Reject(id, reason));
    report.rejected.push_back({id, reason});
  }
  return parsed;
}

absl::Status Ingester::IngestSegment(absl::Span<const Queued>& queue, IngestReport& report) {
  const int64_t hour = queue[0].hour();
  KnownDumps known;
  absl::flat_hash_set<std::string> read_files;
  {
    ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store_.folder));
    RETURN_IF_ERROR(known.Read(*store_.database, snapshot, hour, read_files));
  }
  RETURN_IF_ERROR(TakeShard(hour / 24));
  SegmentBuilder segment(*dictionary_, store_.namer);
  std::vector<std::pair<std::string, std::string>> repeats;  // each with the id that is counted
  size_t taken = 0;
  const auto has_more = [&] {
    return taken < std::min(queue.size(), kSegmentDumps) && queue[taken].hour() == hour;
  };
  do {
    const size_t first = taken;
    for (uint64_t bytes = 0; bytes < kParsedBytesAtOnce && has_more();)
      bytes += queue[taken++].bytes;
    ASSIGN_OR_RETURN(std::vector<ParsedDump> dumps,
                     Parse(queue.subspan(first, taken - first), report));
    std::erase_if(dumps, [&](const ParsedDump& dump) {
      const std::optional<std::string> counted = known.Find(dump.facts);
      counted ? void(repeats.emplace_back(dump.facts.id, *counted)) : known.Add(dump.facts);
      return counted.has_value();
    });
    RETURN_IF_ERROR(segment.Add(std::move(dumps)));
  } while (has_more() && segment.rows() < kSegmentRows && HasRoom(dictionary_->data()));

  if (!segment.dumps().empty()) {
    ASSIGN_OR_RETURN(const auto change, Change::Begin(store_.folder, *store_.database));
    RETURN_IF_ERROR(segment.Save(hour, *change));
    RETURN_IF_ERROR(change->Commit([&](const Snapshot& latest) {
      KnownDumps since;
      RETURN_IF_ERROR(since.Read(*store_.database, latest, hour, read_files));
      const auto is_known = [&](const DumpFacts& dump) { return since.Find(dump).has_value(); };
      return std::ranges::any_of(segment.dumps(), is_known) ? absl::AbortedError("")
                                                            : absl::OkStatus();
    }));
  }
  queue.remove_prefix(taken);
  for (const DumpFacts& dump : segment.dumps()) {
    RETURN_IF_ERROR(store_.raw.Settle(dump.id));
    ++report.dumps;
    report.samples += dump.summary.chosen.samples;
  }
  for (const auto& [id, counted] : repeats) {
    RETURN_IF_ERROR(id == counted
                        ? store_.raw.Settle(id)
                        : store_.raw.Reject(id, absl::StrCat("it is another copy of ", counted)));
    report.repeats.push_back(id);
  }
  return absl::OkStatus();
}

absl::Status Ingester::TakeShard(int64_t day) {
  if (shard_lock_.valid() && dictionary_->day() == day && HasRoom(dictionary_->data())) {
    return absl::OkStatus();
  }
  shard_lock_.Reset();
  std::vector<int64_t> candidates;
  ASSIGN_OR_RETURN(const Snapshot before, Snapshot::Take(store_.folder));
  for (const auto& [id, shard] : before.shards()) {
    if (shard.day != day || !HasRoom(shard.RowsOf(Table::kNodes), shard.RowsOf(Table::kFrames),
                                     shard.RowsOf(Table::kSources))) {
      continue;
    }
    const bool is_loaded = dictionary_ != nullptr && dictionary_->shard() == id;
    candidates.insert(is_loaded ? candidates.begin() : candidates.end(), id);
  }
  for (const int64_t id : candidates) {
    ASSIGN_OR_RETURN(Fd lock, TryLockShard(store_.folder, id));
    if (!lock.valid()) continue;
    ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store_.folder));
    const auto shard = snapshot.shards().find(id);
    if (shard == snapshot.shards().end()) continue;
    if (dictionary_ == nullptr || !dictionary_->Matches(shard->second)) {
      dictionary_.reset();
      ASSIGN_OR_RETURN(dictionary_,
                       DictionaryWriter::Load(*store_.database, snapshot, shard->second));
    }
    shard_lock_ = std::move(lock);
    return absl::OkStatus();
  }
  dictionary_ = std::make_unique<DictionaryWriter>(day);
  ASSIGN_OR_RETURN(shard_lock_, TryLockShard(store_.folder, dictionary_->shard()));
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
