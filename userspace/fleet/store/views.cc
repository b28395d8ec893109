#include "userspace/fleet/store/views.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace wideprof::fleet {
namespace {

constexpr absl::string_view kDimensions = R"(o.host, o.host_id, o.platform, o.architecture,
  o.kernel, o.event, o.unit, o.core_type, o.service, o.version, o.process, o.cgroup, o.container,
  o.pod, o.labels)";

// Every row finds its match. The joins are outer ones since planners leave those in order: taking
// a join on `shard` for a selective one, they would hold all the samples in memory.
constexpr absl::string_view kFrames = R"(SELECT f.shard, f.id, n.name AS function,
  b.name AS `binary`, b.build_id, nullif(p.path, '') AS file, nullif(l.line, 0) AS line
FROM stored_frames f
LEFT JOIN stored_binaries b ON b.shard = f.shard AND b.id = f.binary_id
LEFT JOIN stored_locations l ON l.shard = f.shard AND l.id = f.first_location
LEFT JOIN stored_functions n ON n.shard = l.shard AND n.id = l.function_id
LEFT JOIN stored_files p ON p.shard = l.shard AND p.id = l.file_id)";

constexpr absl::string_view kSamples = R"(SELECT $CAMPAIGN s.time, $DIMENSIONS, f.`binary`,
  f.build_id, f.function, f.file, f.line, $STACK AS stack, s.count, s.value, s.dump
FROM stored_samples s
JOIN stored_sources o ON o.shard = s.shard AND o.id = s.source
LEFT JOIN leaf_frames f ON f.shard = s.shard AND f.id = s.frame$JOIN_STACKS
WHERE o.campaign $TEST '')";

constexpr absl::string_view kTotals = R"(SELECT $CAMPAIGN t.time, $DIMENSIONS, t.count, t.value,
  t.dump
FROM stored_totals t
JOIN stored_sources o ON o.shard = t.shard AND o.id = t.source
WHERE o.campaign $TEST '')";

constexpr absl::string_view kBinaries = R"(SELECT d.time, d.host, d.host_id, b.name AS `binary`,
  b.path, b.build_id, b.sha256, b.has_symbols, l.count, l.dump
FROM stored_leaves l
JOIN stored_binaries b ON b.shard = l.shard AND b.id = l.binary_id
JOIN stored_dumps d ON d.dump = l.dump
WHERE b.kind = 0)";

constexpr absl::string_view kDumps = R"(SELECT d.time, d.duration_ns, d.host, d.host_id,
  d.platform, d.architecture, d.kernel, d.cpus, d.labels, d.campaign, d.weight, d.target, d.events,
  d.samples, d.lost, d.complete, d.truncated, d.broken,
  d.complete / nullif(d.samples + d.lost, 0) AS completeness,
  coalesce(m.samples, 0) AS missing_symbols, d.cost_ns,
  d.cost_ns / nullif(CAST(d.duration_ns AS DOUBLE) * d.cpus, 0) AS overhead,
  d.profiled_cpu_ns, d.host_cpu_ns, d.load1, d.whole, d.notices, d.received, d.bytes, d.dump, d.id
FROM stored_dumps d
LEFT JOIN (
  SELECT dump, CAST(sum(count) AS BIGINT) AS samples FROM binaries WHERE NOT has_symbols GROUP BY dump
) m ON m.dump = d.dump)";

constexpr absl::string_view kCounters = R"(SELECT d.time, d.duration_ns, d.host, d.host_id,
  d.platform, d.architecture, d.labels, c.cgroup, c.service, c.container, c.pod, c.core_type,
  c.cpu_ns, c.cycles, c.instructions, c.cycles / nullif(c.instructions, 0) AS cpi,
  c.cache_references, c.cache_misses, c.branches, c.branch_misses, c.coverage, d.weight, c.dump
FROM stored_counters c
JOIN stored_dumps d ON d.dump = c.dump
WHERE d.campaign = '')";

}  // namespace

std::vector<View> Views(Dialect dialect) {
  const bool spark = dialect == Dialect::kSpark;
  const auto make = [&](const char* name, absl::string_view text, bool campaigns = false) {
    return View{
        name,
        absl::StrReplaceAll(
            text, {{"$DIMENSIONS", kDimensions},
                   {"$CAMPAIGN ", campaigns ? "o.campaign, " : ""},
                   {"$TEST", campaigns ? "<>" : "="},
                   {"$STACK", spark ? "k.stack" : "stack_names(s.shard, s.node)"},
                   {"$JOIN_STACKS",
                    spark ? "\nJOIN stored_stacks k ON k.shard = s.shard AND k.id = s.node" : ""},
                   {"`", spark ? "`" : "\""}})};
  };
  return {make("leaf_frames", kFrames),
          make("samples", kSamples),
          make("campaign_samples", kSamples, true),
          make("totals", kTotals),
          make("campaign_totals", kTotals, true),
          make("binaries", kBinaries),
          make("dumps", kDumps),
          make("counters", kCounters)};
}

std::string EmptySelect(Table table) {
  const auto add = [](std::string* text, const Column& column) {
    absl::StrAppend(text, "NULL::", SqlTypeOf(column.type), " AS ", column.name);
  };
  return absl::StrCat("SELECT ", absl::StrJoin(SchemaOf(table).columns, ", ", add), " WHERE false");
}

std::vector<View> StoredTables(const Snapshot& snapshot) {
  std::vector<View> tables;
  for (size_t i = 0; i < kTableCount; ++i) {
    const auto table = static_cast<Table>(i);
    StoreFiles files = snapshot.FilesOf(table);
    // DuckDB takes every file to be as large as the first, and holds a join's smaller side in
    // memory.
    std::ranges::stable_sort(files, {}, [&](const StoreFile* file) {
      return IsDictionary(table) ? file->rows : -file->rows;
    });
    tables.push_back({absl::StrCat("stored_", SchemaOf(table).name),
                      files.empty() ? EmptySelect(table) : "FROM " + snapshot.Sql(files)});
  }
  return tables;
}

}  // namespace wideprof::fleet
