// The loaded programs of bpf/counters.bpf.c, and user space's side of their maps.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/counters/account_book.h"
#include "userspace/counters/machine_counters.h"
#include "userspace/sampler/bpf_object.h"
#include "userspace/sampler/target.h"

struct wp_counters;

namespace wideprof {

// It empties a CPU's table from the event loop when that is half full, and otherwise sleeps.
class TaskAccounting {
 public:
  static absl::StatusOr<std::unique_ptr<TaskAccounting>> Load(const wp_host& host,
                                                              const Target& target, CountBy by,
                                                              EventLoop& loop);
  ~TaskAccounting();

  // Starts to charge on `cpu`, or goes on there with new events. `counters` must outlive this.
  absl::Status UseCpu(int cpu, CpuCounters& counters);

  // All that was used since the last call, also by the tasks that are running now.
  absl::StatusOr<std::vector<CounterRow>> Take();

 private:
  struct Cpu {
    AccountBook::Place place;
    CpuCounters* counters;
  };

  explicit TaskAccounting(CountBy by);
  absl::Status Attach(const Target& target, EventLoop& loop);
  absl::Status Drain(int cpu);
  void DrainFullTables();
  void LearnCgroup(const wp_cgroup_path& path);
  const std::string& CgroupPath(uint64_t cgroup) const;
  size_t page_size() const { return WP_FIXED_ACCOUNTS + table_size_; }

  BpfObject<wp_counters> object_;
  size_t table_size_ = 0;
  SharedMemory ledgers_;
  SharedMemory accounts_;
  std::vector<BpfLink> links_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> news_;
  EventLoop::Watch watch_;

  std::map<int, Cpu> cpus_;
  AccountBook book_;
  // Two generations, since accounts that are still in the kernel may need a path that we forget.
  absl::flat_hash_map<uint64_t, std::string> cgroup_paths_[2];
};

}  // namespace wideprof
