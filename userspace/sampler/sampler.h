// Samples a machine: opens the events on every CPU, and passes each sample to a sink with its
// stack resolved. Everything runs on the thread of its event loop.
//
//   ASSIGN_OR_RETURN(auto sampler, Sampler::Create(config, loop, runner));
//   RETURN_IF_ERROR(sampler->Start(sink));
//   while (...) { loop.RunOnce(sampler->next_work_ns()); sampler->Work(); }
//   sampler->Stop();
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "userspace/base/job_pool.h"
#include "userspace/sampler/events.h"
#include "userspace/sampler/kernel_symbols.h"
#include "userspace/sampler/machine_changes.h"
#include "userspace/sampler/programs.h"
#include "userspace/sampler/record_stream.h"
#include "userspace/sampler/target.h"
#include "userspace/tracker/stack_resolver.h"

namespace wideprof {

struct SamplerConfig {
  std::vector<SampledEvent> events;
  Target target;
  std::string binary_cache_folder;
};

class Sampler final : private RecordStream::Listener {
 public:
  // Loads the programs and opens the events, which do not fire yet.
  static absl::StatusOr<std::unique_ptr<Sampler>> Create(SamplerConfig config, EventLoop& loop,
                                                         JobRunner& runner);

  void Start(StackResolver::Sink sink);

  // Call after each turn of the loop, which must not sleep beyond next_work_ns.
  void Work();
  int64_t next_work_ns() const { return next_tick_ns_; }

  // Stops the events, and runs the loop until every sample has reached the sink and the binaries
  // are hashed, or their time is up.
  void Stop();

  // Counts since Start. Only the duration is left to the caller.
  Totals totals() const;

  const SamplerConfig& config() const { return config_; }
  KernelSymbols& kernel_symbols() { return kernel_symbols_; }
  // For the id in a wp_task_facts. Empty if unknown.
  const std::string& CgroupPath(uint64_t cgroup) const;

 private:
  // One event on one CPU.
  struct Source {
    Fd event;
    Fd link;
  };

  Sampler(SamplerConfig config, EventLoop& loop, JobRunner& runner,
          std::unique_ptr<SamplerPrograms> programs, std::unique_ptr<FileTable> files);

  absl::Status OpenCpu(int cpu);
  void Drain(int64_t give_up_before_ns);
  void Tick(int64_t now_ns);
  void Adapt(const MachineChanges::Changes& changes);
  void SwitchEvents(bool on);

  void OnReadable() override { is_readable_ = true; }
  void OnSample(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                std::optional<CopiedStack> copy) override;
  void OnCgroup(const wp_cgroup_path& path) override;
  void OnKernelCodeChanged() override { kernel_code_changed_ = true; }
  void OnMappingsLost() override;

  const SamplerConfig config_;
  EventLoop& loop_;
  JobRunner& runner_;
  std::unique_ptr<SamplerPrograms> programs_;
  std::unique_ptr<FileTable> files_;
  TableStore store_;
  BinaryCache cache_;
  JobPool urgent_jobs_;
  JobPool hash_jobs_;
  ProcessTable processes_;
  FileLoader loader_;
  std::optional<StackResolver> resolver_;
  RecordStream stream_;
  KernelSymbols kernel_symbols_;
  std::unique_ptr<MachineChanges> machine_changes_;
  absl::flat_hash_map<uint64_t, std::string> cgroup_paths_;
  absl::btree_map<int, std::vector<Source>> sources_;

  std::vector<std::string> notices_;
  uint64_t stacks_finished_late_ = 0;
  uint64_t seen_job_progress_ = 0;
  int64_t next_tick_ns_ = 0;
  bool is_firing_ = false;
  bool is_readable_ = false;
  bool kernel_code_changed_ = false;
};

}  // namespace wideprof
