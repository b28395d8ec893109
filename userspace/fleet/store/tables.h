// The store's Parquet tables. docs/fleet-store.md describes their columns.
//
// A shard is one writer's share of one day. Its dictionary tables only grow, and number their rows
// from 0. A segment is some dumps that start in one hour, with a file of each segment table.
#pragma once

#include <array>
#include <cstdint>

#include "userspace/fleet/duck/database.h"

namespace wideprof::fleet {

enum class Table : uint8_t {
  // The dictionary.
  kBinaries,
  kFunctions,
  kFiles,
  kLocations,
  kFrames,
  kNodes,
  kSources,
  // A segment.
  kSamples,
  kTotals,
  kLeaves,
  kDumps,
  kCounters,
  // Roll-ups: of one segment, and of several hourly ones.
  kHourly,
  kDaily,
};
inline constexpr size_t kTableCount = 14;

inline constexpr std::array kDictionaryTables = {
    Table::kBinaries, Table::kFunctions, Table::kFiles,  Table::kLocations,
    Table::kFrames,   Table::kNodes,     Table::kSources};
inline constexpr std::array kSegmentTables = {Table::kSamples, Table::kTotals, Table::kLeaves,
                                              Table::kDumps, Table::kCounters};

inline bool IsDictionary(Table table) { return table <= Table::kSources; }

struct TableSchema {
  const char* name;
  std::vector<Column> columns;
  const char* order;  // of the rows in a merged file, as SQL
};
const TableSchema& SchemaOf(Table table);

// What samples have in common besides their time and stack: the text columns of `sources`.
enum Dimension : uint8_t {
  kHost,
  kHostId,
  kPlatform,
  kArchitecture,
  kKernel,
  kEvent,
  kUnit,
  kCoreType,
  kCampaign,
  kService,
  kVersion,
  kProcess,
  kCgroup,
  kContainer,
  kPod,
};
inline constexpr std::array<const char*, 15> kDimensionNames = {
    "host",     "host_id", "platform", "architecture", "kernel", "event",     "unit", "core_type",
    "campaign", "service", "version",  "process",      "cgroup", "container", "pod"};

// Those that a daily roll-up keeps apart. An hourly one also keeps the labels.
inline constexpr std::array kDailyDimensions = {kEvent,    kUnit,    kCoreType,
                                                kCampaign, kService, kVersion};

// The hardware counters that `counters` has a column for, by their names in dumps.
inline constexpr std::array<const char*, 6> kCounterNames = {
    "cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"};

}  // namespace wideprof::fleet
