// Samples a machine for any number of subscribers, who share its events, tables and walks.
// Everything runs on the thread of its event loop.
//
//   ASSIGN_OR_RETURN(auto sampler, Sampler::Create(config, loop, runner));
//   ASSIGN_OR_RETURN(auto subscription, sampler->Subscribe({events, target, true, sink}, now));
//   while (...) { loop.RunOnce(sampler->next_work_ns()); sampler->Work(); }
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/clock.h"
#include "userspace/base/job_pool.h"
#include "userspace/sampler/kernel_symbols.h"
#include "userspace/sampler/machine_changes.h"
#include "userspace/sampler/programs.h"
#include "userspace/sampler/record_stream.h"
#include "userspace/sampler/subscriptions.h"

namespace wideprof {

struct SamplerConfig {
  std::string binary_cache_folder;
  // The firings a second on one CPU that the buffers are sized for. More only wakes us more often.
  uint32_t expected_hz = 0;
  // The longest that a sample lies in its buffer. Waking with cold caches costs as much as a dozen
  // samples, so at a low rate this matters.
  int64_t tick_ns = 4 * kSecondNs;
};

// For SamplerConfig::expected_hz.
uint32_t TotalRateHz(const std::vector<SampledEvent>& events);

class Sampler final : private RecordStream::Listener {
 public:
  // Loads the programs. No event fires until someone subscribes.
  static absl::StatusOr<std::unique_ptr<Sampler>> Create(const SamplerConfig& config,
                                                         EventLoop& loop, JobRunner& runner);

  // `start_ns` is now, or just before.
  absl::StatusOr<std::unique_ptr<Subscription>> Subscribe(SubscriptionConfig config,
                                                          int64_t start_ns);
  Subscriptions& subscriptions() { return subscriptions_; }

  // Call after each turn of the loop, which must not sleep beyond next_work_ns.
  void Work();
  int64_t next_work_ns() const;

  // Whether the jobs for a new subscription have ended, so that its command may start.
  bool is_prepared() const { return urgent_jobs_.idle() && marking_jobs_.idle(); }

  // Passes on the samples taken so far, but for those that must wait for a job.
  void Drain();
  // Every sample taken before this time has reached its subscribers.
  int64_t delivered_until_ns() const {
    return std::min(drained_ns_, resolver_.oldest_waiting_ns());
  }

  // Both since creation, for all subscribers. The cost is that of this whole process and its jobs.
  Cost cost() const;
  std::array<uint64_t, WP_OUTCOME_COUNT> firings() const;
  // The part of the cost that grows with the rate: BPF, and draining.
  uint64_t sampling_cost_ns() const { return cost().bpf_ns + draining_ns_; }

  const Host& host() const { return host_; }
  // What does not work here, with the cure.
  const std::vector<std::string>& notices() const { return notices_; }
  KernelSymbols& kernel_symbols() { return kernel_symbols_; }
  // For the id in a wp_task_facts. Empty if unknown.
  const std::string& CgroupPath(uint64_t cgroup) const;

 private:
  Sampler(const SamplerConfig& config, EventLoop& loop, JobRunner& runner,
          std::unique_ptr<SamplerPrograms> programs, std::unique_ptr<FileTable> files);

  void Adapt(const MachineChanges::Changes& changes);

  void OnReadable() override { is_readable_ = true; }
  void OnSample(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                std::optional<CopiedStack> copy) override;
  void OnCgroup(const wp_cgroup_path& path) override;
  void OnKernelCodeChanged() override { kernel_code_changed_ = true; }
  void OnMappingsLost() override;

  const int64_t tick_ns_;
  Host host_;
  JobRunner& runner_;
  std::unique_ptr<SamplerPrograms> programs_;
  std::unique_ptr<FileTable> files_;
  TableStore store_;
  BinaryCache cache_;
  JobPool urgent_jobs_;
  JobPool hash_jobs_;
  JobPool marking_jobs_;
  ProcessTable processes_;
  FileLoader loader_;
  Subscriptions subscriptions_;
  StackResolver resolver_;
  RecordStream stream_;
  KernelSymbols kernel_symbols_;
  std::unique_ptr<MachineChanges> machine_changes_;
  absl::flat_hash_map<uint64_t, std::string> cgroup_paths_;

  std::vector<std::string> notices_;
  uint64_t seen_job_progress_ = 0;
  int64_t next_tick_ns_ = 0;
  int64_t drained_ns_ = 0;
  int64_t draining_ns_ = 0;
  bool is_readable_ = false;
  bool kernel_code_changed_ = false;
};

}  // namespace wideprof
