#include "userspace/fleet/store/tables.h"

namespace wideprof::fleet {
namespace {

using enum ColumnType;

std::vector<Column> SourceColumns() {
  std::vector<Column> columns = {
      {"id", kInt}, {"hourly_group", kInt}, {"daily_group", kInt}, {"labels", kLabels}};
  for (const char* name : kDimensionNames) columns.push_back({name, kText});
  return columns;
}

std::array<TableSchema, kTableCount> MakeSchemas() {
  const std::vector<Column> rollup = {
      {"source", kInt}, {"node", kInt}, {"count", kBigInt}, {"value", kBigInt}};
  // clang-format off
  std::array<TableSchema, kTableCount> schemas = {{
      {"binaries",
       {{"id", kInt}, {"kind", kInt}, {"path", kText}, {"name", kText}, {"build_id", kText},
        {"sha256", kText}, {"size", kBigInt}, {"code", kText}, {"has_symbols", kBool},
        {"symbols_version", kBigInt}},
       "id"},
      {"functions", {{"id", kInt}, {"binary_id", kInt}, {"name", kText}}, "id"},
      {"files", {{"id", kInt}, {"path", kText}}, "id"},
      {"locations", {{"id", kInt}, {"function_id", kInt}, {"file_id", kInt}, {"line", kInt}}, "id"},
      {"frames",
       {{"id", kInt}, {"binary_id", kInt}, {"first_location", kInt}, {"locations", kInt},
        {"file_offset", kBigInt}, {"naming", kInt}},
       "id"},
      {"nodes", {{"id", kInt}, {"caller", kInt}, {"frame", kInt}, {"repeats", kInt}}, "id"},
      {"sources", SourceColumns(), "id"},
      {"samples",
       {{"dump", kBigInt}, {"source", kInt}, {"time", kTime}, {"node", kInt}, {"frame", kInt},
        {"count", kBigInt}, {"value", kBigInt}},
       "source, time, dump, node, frame"},
      {"totals",
       {{"dump", kBigInt}, {"source", kInt}, {"time", kTime}, {"count", kBigInt},
        {"value", kBigInt}},
       "source, time, dump"},
      {"leaves", {{"dump", kBigInt}, {"binary_id", kInt}, {"count", kBigInt}}, "dump, binary_id"},
      {"dumps",
       {{"dump", kBigInt}, {"id", kText}, {"recording", kText}, {"time", kTime},
        {"duration_ns", kBigInt}, {"received", kTime}, {"host", kText}, {"host_id", kText},
        {"platform", kText}, {"architecture", kText}, {"kernel", kText}, {"cpus", kInt},
        {"labels", kLabels}, {"campaign", kText}, {"weight", kReal}, {"target", kText},
        {"events", kText}, {"whole", kBool}, {"bytes", kBigInt}, {"samples", kBigInt},
        {"lost", kBigInt}, {"complete", kBigInt}, {"truncated", kBigInt}, {"broken", kBigInt},
        {"cost_ns", kBigInt}, {"profiled_cpu_ns", kBigInt}, {"host_cpu_ns", kBigInt},
        {"load1", kReal}, {"notices", kText}},
       "time, dump"},
      {"counters",
       {{"dump", kBigInt}, {"cgroup", kText}, {"service", kText}, {"container", kText},
        {"pod", kText}, {"core_type", kText}, {"cpu_ns", kBigInt}, {"cycles", kBigInt},
        {"instructions", kBigInt}, {"cache_references", kBigInt}, {"cache_misses", kBigInt},
        {"branches", kBigInt}, {"branch_misses", kBigInt}, {"coverage", kReal}},
       "dump"},
      {"hourly", rollup, "source, node"},
      {"daily", rollup, "source, node"},
  }};
  // clang-format on
  for (TableSchema& schema : schemas) {
    schema.columns.insert(schema.columns.begin(), {"shard", kBigInt});
  }
  return schemas;
}

}  // namespace

const TableSchema& SchemaOf(Table table) {
  static const std::array<TableSchema, kTableCount> schemas = MakeSchemas();
  return schemas[static_cast<size_t>(table)];
}

}  // namespace wideprof::fleet
