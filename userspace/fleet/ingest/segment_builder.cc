#include "userspace/fleet/ingest/segment_builder.h"

#include <algorithm>
#include <functional>

#include "userspace/base/durable.h"
#include "userspace/fleet/ingest/dump_translation.h"
#include "userspace/fleet/store/try_in_parallel.h"

namespace wideprof::fleet {

void SortAndJoin(std::vector<SampleRow>& rows) {
  const auto key_of = [](const SampleRow& row) { return int64_t{row.node} << 32 | row.frame; };
  std::ranges::sort(rows, {}, key_of);
  size_t kept = 0;
  for (const SampleRow& row : rows) {
    if (kept != 0 && key_of(rows[kept - 1]) == key_of(row)) {
      rows[kept - 1].count += row.count;
      rows[kept - 1].value += row.value;
    } else {
      rows[kept++] = row;
    }
  }
  rows.resize(kept);
}

absl::Status SaveSamples(const std::vector<SampleRun>& runs, StoreFile file, Change& change) {
  size_t rows = 0;
  for (const SampleRun& run : runs) rows += run.rows.size();
  file.table = Table::kSamples;
  const SampleRun* run = runs.data();
  size_t next = 0;
  return change.Add(std::move(file), rows, [&](size_t /*row*/, RowWriter& out) {
    if (next == run->rows.size()) ++run, next = 0;
    const SampleRow& row = run->rows[next++];
    out.BigInt(run->dump).Int(run->source).BigInt(run->time_us);
    out.Int(row.node).Int(row.frame).BigInt(row.count).BigInt(row.value);
  });
}

absl::Status SegmentBuilder::Add(std::vector<ParsedDump> dumps) {
  std::vector<DumpTranslation> steps(dumps.begin(), dumps.end());
  ParallelFor(steps.size(), [&](size_t i, size_t /*worker*/) { steps[i].FindFrames(dictionary_); });
  const size_t first_new_binary = dictionary_.data().binaries.size();
  std::vector<Frame> unnamed;
  for (DumpTranslation& dump : steps) dump.AddFrames(dictionary_, unnamed);
  if (!unnamed.empty()) {
    RETURN_IF_ERROR(namer_.NameNewFrames(std::move(unnamed), first_new_binary, dictionary_));
  }
  for (DumpTranslation& dump : steps) dump.AddRoots(dictionary_);
  ParallelFor(steps.size(), [&](size_t i, size_t /*worker*/) { steps[i].FindStacks(dictionary_); });
  for (DumpTranslation& dump : steps) dump.AddStacks(dictionary_);

  std::vector<std::vector<SampleRun>> runs(steps.size());
  std::vector<absl::flat_hash_map<int32_t, int64_t>> leaves(steps.size());
  ParallelFor(steps.size(), [&](size_t i, size_t /*worker*/) {
    runs[i] = steps[i].MakeRuns();
    dumps[i].profile = {};
    for (const SampleRun& run : runs[i]) {
      for (const SampleRow& row : run.rows) {
        leaves[i][dictionary_.data().frames[row.frame].binary] += row.count;
      }
    }
  });
  for (size_t i = 0; i < steps.size(); ++i) {
    for (SampleRun& run : runs[i]) rows_ += runs_.emplace_back(std::move(run)).rows.size();
    for (const auto& [binary, count] : leaves[i])
      leaves_.push_back({dumps[i].facts.number, binary, count});
    dumps_.push_back(std::move(dumps[i].facts));
  }
  return absl::OkStatus();
}

absl::Status SegmentBuilder::Save(int64_t hour, Change& change) {
  std::ranges::sort(runs_, {}, [](const SampleRun& run) {
    return std::tuple(run.source, run.time_us, run.dump);
  });
  StoreFile file = {
      .shard = dictionary_.shard(), .hour = hour, .owner = UniqueName(), .first = INT64_MAX};
  const auto include = [&](int64_t time_us) {
    file.first = std::min(file.first, time_us);
    file.last = std::max(file.last, time_us);
  };
  for (const SampleRun& run : runs_) include(run.time_us);
  std::vector<const CounterRow*> counters;
  for (const DumpFacts& dump : dumps_) {
    include(dump.header.start_unix_ns / 1000);
    file.received_unix_ns = std::max(file.received_unix_ns, dump.delivery.received_unix_ns);
    file.raw_bytes += dump.bytes;
    for (const CounterRow& row : dump.counters) counters.push_back(&row);
  }
  const auto add = [&](Table table, const auto& rows, auto write) {
    StoreFile own = file;
    own.table = table;
    return change.Add(own, rows.size(), [&](size_t row, RowWriter& out) { write(rows[row], out); });
  };
  const auto write_total = [](const SampleRun& run, RowWriter& out) {
    int64_t count = 0;
    int64_t value = 0;
    for (const SampleRow& row : run.rows) count += row.count, value += row.value;
    out.BigInt(run.dump).Int(run.source).BigInt(run.time_us).BigInt(count).BigInt(value);
  };
  const auto write_leaves = [](const Leaves& row, RowWriter& out) {
    out.BigInt(row.dump).Int(row.binary).BigInt(row.count);
  };
  const std::function<absl::Status()> saves[] = {
      [&] { return SaveSamples(runs_, file, change); },
      [&] { return dictionary_.Save(change); },
      [&] { return add(Table::kTotals, runs_, write_total); },
      [&] { return add(Table::kLeaves, leaves_, write_leaves); },
      [&] { return add(Table::kDumps, dumps_, std::mem_fn(&DumpFacts::Write)); },
      [&] { return add(Table::kCounters, counters, std::mem_fn(&CounterRow::Write)); },
  };
  return TryInParallel(std::size(saves), [&](size_t i) { return saves[i](); });
}

}  // namespace wideprof::fleet
