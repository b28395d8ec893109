#include "userspace/sampler/sampler.h"

#include <sys/ioctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/sampler/host.h"

namespace wideprof {
namespace {

constexpr int kReaderNiceness = -10;
constexpr size_t kUrgentJobs = 8;
constexpr size_t kHashJobs = 16;
constexpr int64_t kTickNs = kSecondNs;
constexpr int64_t kMaxSampleWaitNs = 5 * kSecondNs;
constexpr int64_t kMaxHashWaitNs = 20 * kSecondNs;
constexpr size_t kMaxCgroupPaths = 4096;

// Half of a CPU's buffer holds a second of ordinary samples, and the other half stack copies.
size_t SampleBufferBytes(const SamplerConfig& config) {
  size_t rate_hz = 0;
  for (const SampledEvent& event : config.events) {
    // One with a fixed period can fire at any rate.
    rate_hz += event.description.frequency_hz != 0 ? event.description.frequency_hz : 2000;
  }
  return std::clamp<size_t>(std::bit_ceil(rate_hz * 1024), 256 << 10, 2 << 20);
}

}  // namespace

Sampler::Sampler(SamplerConfig config, EventLoop& loop, JobRunner& runner,
                 std::unique_ptr<SamplerPrograms> programs, std::unique_ptr<FileTable> files)
    : config_(std::move(config)),
      loop_(loop),
      runner_(runner),
      programs_(std::move(programs)),
      files_(std::move(files)),
      store_(programs_->tables()),
      cache_(config_.binary_cache_folder),
      urgent_jobs_(loop, runner, kUrgentJobs),
      hash_jobs_(loop, runner, kHashJobs),
      processes_(urgent_jobs_, *files_),
      loader_(urgent_jobs_, hash_jobs_, *files_, store_, cache_),
      stream_(loop, *programs_, processes_, *this, SampleBufferBytes(config_)),
      kernel_symbols_([this](uint64_t address) { return programs_->NameKernelAddress(address); }) {}

absl::StatusOr<std::unique_ptr<Sampler>> Sampler::Create(SamplerConfig config, EventLoop& loop,
                                                         JobRunner& runner) {
  RETURN_IF_ERROR(CheckHost());
  RaiseDescriptorLimit();
  // We use little CPU, but a late reader loses samples. The jobs stay at the caller's priority.
  if (getpriority(PRIO_PROCESS, 0) == 0) setpriority(PRIO_PROCESS, 0, kReaderNiceness);
  HostAbilities host = ProbeHost();
  ASSIGN_OR_RETURN(auto programs, SamplerPrograms::Load(host.for_kernel, config.target,
                                                        SampleBufferBytes(config) / 2));
  ASSIGN_OR_RETURN(auto files, FileTable::Create(loop));
  std::unique_ptr<Sampler> sampler(
      new Sampler(std::move(config), loop, runner, std::move(programs), std::move(files)));
  sampler->notices_ = std::move(host.limitations);
  ASSIGN_OR_RETURN(sampler->machine_changes_, MachineChanges::Create(loop));
  for (const int cpu : OnlineCpus()) RETURN_IF_ERROR(sampler->OpenCpu(cpu));
  return sampler;
}

absl::Status Sampler::OpenCpu(int cpu) {
  // Processes map code on CPUs outside the target too.
  RETURN_IF_ERROR(stream_.OpenCpu(cpu));
  std::vector<Source>& sources = sources_[cpu];
  sources.clear();
  for (wp_firings& firings : programs_->cpus()[cpu].events) firings.last_count = 0;
  if (!config_.target.IncludesCpu(cpu)) return absl::OkStatus();
  for (size_t index = 0; index < config_.events.size(); ++index) {
    const SampledEvent& event = config_.events[index];
    if (!event.cpus.empty() && !std::ranges::binary_search(event.cpus, cpu)) continue;
    perf_event_attr attributes = event.attributes;
    attributes.disabled = 1;
    Source source = {OpenPerfEvent(attributes, cpu)};
    if (!source.event.valid()) {
      return ErrnoError(absl::StrCat("can't open event ", event.description.name, " on CPU ", cpu));
    }
    ASSIGN_OR_RETURN(source.link, programs_->Attach(source.event.get(), index | event.cookie));
    sources.push_back(std::move(source));
  }
  return absl::OkStatus();
}

void Sampler::SwitchEvents(bool on) {
  is_firing_ = on;
  const auto request = on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
  for (const auto& [cpu, sources] : sources_) {
    for (const Source& source : sources) ioctl(source.event.get(), request, 0);
  }
}

void Sampler::Start(StackResolver::Sink sink) {
  resolver_.emplace(processes_, loader_, store_, SampleBufferBytes(config_) * 16, std::move(sink));
  // A command is about to exec, after which its first samples' mappings could not be had.
  if (config_.target.pids.size() == 1) {
    const uint32_t pid = config_.target.pids[0];
    processes_.ReadFromProcfs(processes_.Get(pid, MonotonicNs()), pid, MonotonicNs(), true);
    for (const int64_t end_ns = MonotonicNs() + kSecondNs;
         !urgent_jobs_.idle() && MonotonicNs() < end_ns;) {
      loop_.RunOnce(end_ns);
    }
  }
  programs_->ArmDoorbell();
  next_tick_ns_ = MonotonicNs() + kTickNs;
  SwitchEvents(true);
}

void Sampler::Adapt(const MachineChanges::Changes& changes) {
  kernel_code_changed_ |= changes.modules_changed;
  if (changes.restarted_cpus.empty() || !is_firing_) return;
  Drain(0);
  for (const int cpu : changes.restarted_cpus) {
    const absl::Status status = OpenCpu(cpu);
    const std::string notice = absl::StrCat(status.message(), ", so it was not sampled");
    if (!status.ok() && std::ranges::count(notices_, notice) == 0) notices_.push_back(notice);
  }
  SwitchEvents(true);
  // Processes have run there with nobody listening.
  OnMappingsLost();
}

void Sampler::Work() {
  Adapt(machine_changes_->Take());
  const int64_t now_ns = MonotonicNs();
  const bool is_tick = now_ns >= next_tick_ns_;
  if (is_tick) Tick(now_ns);
  if (is_tick || is_readable_ || urgent_jobs_.progress() != seen_job_progress_) {
    Drain(now_ns - kMaxSampleWaitNs);
  }
}

void Sampler::Tick(int64_t now_ns) {
  next_tick_ns_ += (now_ns - next_tick_ns_) / kTickNs * kTickNs + kTickNs;
  urgent_jobs_.Expire(now_ns);
  hash_jobs_.Expire(now_ns);
}

void Sampler::Drain(int64_t give_up_before_ns) {
  is_readable_ = false;
  seen_job_progress_ = urgent_jobs_.progress();
  // Before the time is read: a sample that this drain leaves behind will then ring again.
  programs_->ArmDoorbell();
  const int64_t now_ns = MonotonicNs();
  stream_.Drain(now_ns);
  processes_.OnCaughtUp(now_ns);
  resolver_->Retry(give_up_before_ns);
  resolver_->Publish(now_ns);
}

void Sampler::Stop() {
  SwitchEvents(false);
  const int64_t stop_ns = MonotonicNs();
  Drain(stop_ns - kMaxSampleWaitNs);
  while (resolver_->has_waiting() || (!(urgent_jobs_.idle() && hash_jobs_.idle()) &&
                                      MonotonicNs() < stop_ns + kMaxHashWaitNs)) {
    loop_.RunOnce(next_tick_ns_);
    Work();
  }
}

void Sampler::OnSample(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                       std::optional<CopiedStack> copy) {
  if (copy) ++stacks_finished_late_;
  if (std::exchange(kernel_code_changed_, false)) kernel_symbols_.Recheck();
  resolver_->Add(head, cpu, frames, std::move(copy));
}

void Sampler::OnCgroup(const wp_cgroup_path& path) {
  if (cgroup_paths_.size() >= kMaxCgroupPaths) {
    cgroup_paths_.clear();
    programs_->ForgetCgroups();
  }
  cgroup_paths_[path.cgroup] = CgroupPathOfNames({path.names, path.size});
}

void Sampler::OnMappingsLost() {
  processes_.OnLoss(MonotonicNs());
  store_.RemoveAllProcesses();
}

const std::string& Sampler::CgroupPath(uint64_t cgroup) const {
  static const std::string unknown;
  const auto found = cgroup_paths_.find(cgroup);
  return found == cgroup_paths_.end() ? unknown : found->second;
}

Totals Sampler::totals() const {
  Totals totals = {.notices = notices_};
  totals.unsampled.resize(config_.events.size());
  for (const wp_cpu& cpu : programs_->cpus()) {
    totals.cost.bpf_ns += cpu.run_ns;
    for (size_t event = 0; event < config_.events.size(); ++event) {
      const auto& outcomes = cpu.events[event].outcomes;
      Unsampled& unsampled = totals.unsampled[event];
      unsampled.idle += outcomes[WP_OUTCOME_IDLE];
      unsampled.filtered += outcomes[WP_OUTCOME_FILTERED];
      for (const auto& [outcome, reason] : {std::pair(WP_OUTCOME_BUFFER_FULL, "buffer_full"),
                                            std::pair(WP_OUTCOME_SKIPPED, "skipped_by_kernel")}) {
        if (outcomes[outcome] != 0) unsampled.lost[reason] += outcomes[outcome];
      }
    }
  }
  totals.cost.process_ns = ReadClockNs(CLOCK_PROCESS_CPUTIME_ID) + runner_.CpuTimeNs();
  totals.cost.stacks_finished_late = stacks_finished_late_;
  return totals;
}

}  // namespace wideprof
