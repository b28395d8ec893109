// A dump's rows in the tables `dumps` and `counters`.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "exporters/dump/reader.h"
#include "userspace/analysis/summary.h"
#include "userspace/fleet/raw/raw_dumps.h"
#include "userspace/fleet/store/dictionary.h"

namespace wideprof::fleet {

struct CounterRow {
  void Write(RowWriter& out) const;

  int64_t dump = 0;
  std::optional<std::string> cgroup;  // absent for the whole host
  std::string service;
  std::string core_type;
  std::optional<int64_t> cpu_ns;
  std::array<std::optional<int64_t>, kCounterNames.size()> counts;
  std::optional<double> coverage;  // the least of any counter
};

struct DumpFacts {
  // Fails if the dump's numbers are beyond belief, and would overflow a sum.
  static absl::StatusOr<DumpFacts> Of(const std::string& id, Delivery delivery, const Dump& dump);
  void Write(RowWriter& out) const;

  std::string id;
  int64_t number = 0;  // the start of its id, which other tables refer to it by
  // The same for every copy of one recording, whatever its key and however it was thinned.
  std::string recording;
  Delivery delivery;
  Source source;
  ProfileHeader header;
  Totals totals;
  Summary summary;
  bool whole = false;
  uint64_t bytes = 0;
  std::optional<int64_t> profiled_cpu_ns;
  std::optional<int64_t> host_cpu_ns;
  std::optional<double> load1;
  std::vector<CounterRow> counters;
};

}  // namespace wideprof::fleet
