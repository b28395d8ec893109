// Gathers the accounts of all CPUs between two reads, in bounded memory.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "bpf/counters_abi.h"
#include "userspace/counters/row.h"

namespace wideprof {

class AccountBook {
 public:
  // Keeps owners, pid namespaces, cgroups and core types apart, and CPUs or processes if `by` asks.
  // At `max_rows`, the half with the least CPU time goes into "[other]".
  explicit AccountBook(CountBy by, size_t max_rows = 32'000) : by_(by), max_rows_(max_rows) {}

  struct Place {
    uint32_t cpu = 0;
    std::string core_type;
  };

  // `cgroup_path` is empty if it is not known.
  void Add(const Place& place, const wp_account& account, const std::string& cgroup_path);
  // For kIdleName and kOtherName.
  void AddNamed(const Place& place, const char* name, const wp_usage& usage);

  std::vector<CounterRow> Take();

 private:
  // The task's facts without its names, its process's start, the CPU and the core type.
  using Key =
      std::tuple<std::array<uint64_t, sizeof(wp_task_facts) / 8>, uint64_t, uint32_t, std::string>;
  struct Entry {
    CounterRow row;
    uint16_t execs = 0;
  };

  CounterRow RowAt(const Place& place) const;
  CounterRow& NamedRow(const Place& place, const char* name);
  void FoldLighterHalf();
  void GiveProcessesTheirLastNames();

  const CountBy by_;
  const size_t max_rows_;
  absl::node_hash_map<Key, Entry> entries_;
  absl::flat_hash_map<std::tuple<std::string, std::optional<uint32_t>, std::string>, CounterRow>
      named_;
};

}  // namespace wideprof
