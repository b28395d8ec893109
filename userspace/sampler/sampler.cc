#include "userspace/sampler/sampler.h"

#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "absl/strings/str_cat.h"
#include "userspace/sampler/host.h"

namespace wideprof {
namespace {

constexpr int kReaderNiceness = -10;
constexpr size_t kUrgentJobs = 8;
// Each may be copying a large binary to the cache.
constexpr size_t kHashJobs = 6;
constexpr int64_t kMaxSampleWaitNs = 5 * kSecondNs;
constexpr size_t kMaxCgroupPaths = 4096;

// Half of a CPU's buffer holds a second of ordinary samples, and the other half stack copies.
size_t SampleBufferBytes(const SamplerConfig& config) {
  return std::clamp<size_t>(std::bit_ceil(size_t{config.expected_hz} * 1024), 256 << 10, 2 << 20);
}

}  // namespace

uint32_t TotalRateHz(const std::vector<SampledEvent>& events) {
  uint32_t rate_hz = 0;
  for (const SampledEvent& event : events) {
    // One with a fixed period can fire at any rate.
    rate_hz += event.description.frequency_hz != 0 ? event.description.frequency_hz : 2000;
  }
  return rate_hz;
}

Sampler::Sampler(const SamplerConfig& config, EventLoop& loop, JobRunner& runner,
                 std::unique_ptr<SamplerPrograms> programs, std::unique_ptr<FileTable> files)
    : tick_ns_(config.tick_ns),
      host_(DescribeHost()),
      runner_(runner),
      programs_(std::move(programs)),
      files_(std::move(files)),
      store_(programs_->tables()),
      cache_(config.binary_cache_folder),
      urgent_jobs_(loop, runner, kUrgentJobs),
      hash_jobs_(loop, runner, kHashJobs),
      marking_jobs_(loop, runner, WP_MAX_SUBSCRIPTIONS),
      processes_(urgent_jobs_, *files_),
      loader_(urgent_jobs_, hash_jobs_, *files_, store_, cache_),
      subscriptions_(*programs_, marking_jobs_),
      resolver_(processes_, loader_, store_, SampleBufferBytes(config) * 16,
                [this](const ResolvedSample& sample) { subscriptions_.Deliver(sample); }),
      stream_(loop, *programs_, processes_, *this, SampleBufferBytes(config)),
      kernel_symbols_([this](uint64_t address) { return programs_->NameKernelAddress(address); }) {}

absl::StatusOr<std::unique_ptr<Sampler>> Sampler::Create(const SamplerConfig& config,
                                                         EventLoop& loop, JobRunner& runner) {
  RETURN_IF_ERROR(CheckHost());
  RaiseDescriptorLimit();
  // We use little CPU, but a late reader loses samples. The jobs stay at the caller's priority.
  if (getpriority(PRIO_PROCESS, 0) == 0) setpriority(PRIO_PROCESS, 0, kReaderNiceness);
  HostAbilities host = ProbeHost();
  ASSIGN_OR_RETURN(auto programs,
                   SamplerPrograms::Load(host.for_kernel, SampleBufferBytes(config) / 2));
  ASSIGN_OR_RETURN(auto files, FileTable::Create(loop));
  std::unique_ptr<Sampler> sampler(
      new Sampler(config, loop, runner, std::move(programs), std::move(files)));
  sampler->notices_ = std::move(host.limitations);
  ASSIGN_OR_RETURN(sampler->machine_changes_, MachineChanges::Create(loop));
  // On every CPU, since a process can map its code on one and be sampled on another.
  for (const int cpu : OnlineCpus()) RETURN_IF_ERROR(sampler->stream_.OpenCpu(cpu));
  sampler->programs_->ArmDoorbell();
  return sampler;
}

absl::StatusOr<std::unique_ptr<Subscription>> Sampler::Subscribe(SubscriptionConfig config,
                                                                 int64_t start_ns) {
  // A command is about to exec, and then the mappings for its first samples could not be had.
  if (config.target.pids.size() == 1) {
    const uint32_t pid = config.target.pids[0];
    processes_.ReadFromProcfs(processes_.Get(pid, start_ns), pid, start_ns, false);
  }
  // The first subscriber's whole seconds then need no wake-ups of their own.
  if (next_tick_ns_ == 0) next_tick_ns_ = start_ns + tick_ns_;
  return subscriptions_.Add(std::move(config), start_ns);
}

void Sampler::Adapt(const MachineChanges::Changes& changes) {
  kernel_code_changed_ |= changes.modules_changed;
  if (changes.restarted_cpus.empty()) return;
  Drain();
  absl::Status status;
  for (const int cpu : changes.restarted_cpus) status.Update(stream_.OpenCpu(cpu));
  status.Update(subscriptions_.Reopen(changes.restarted_cpus));
  const std::string notice = absl::StrCat(status.message(), ", so it was not sampled");
  if (!status.ok() && std::ranges::count(notices_, notice) == 0) notices_.push_back(notice);
  host_.cpus = OnlineCpus().size();
  // Processes have run there with nobody listening.
  OnMappingsLost();
}

int64_t Sampler::next_work_ns() const {
  // A stuck job makes no sound.
  const bool has_jobs = !urgent_jobs_.idle() || !hash_jobs_.idle();
  return has_jobs ? std::min(next_tick_ns_, MonotonicNs() + kSecondNs) : next_tick_ns_;
}

void Sampler::Work() {
  Adapt(machine_changes_->Take());
  const int64_t now_ns = MonotonicNs();
  const bool is_tick = now_ns >= next_tick_ns_;
  if (is_tick) next_tick_ns_ += (now_ns - next_tick_ns_) / tick_ns_ * tick_ns_ + tick_ns_;
  for (JobPool* jobs : {&urgent_jobs_, &hash_jobs_, &marking_jobs_}) jobs->Expire(now_ns);
  if (is_tick || is_readable_ || urgent_jobs_.progress() != seen_job_progress_) Drain();
}

void Sampler::Drain() {
  const int64_t cpu_before_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
  is_readable_ = false;
  seen_job_progress_ = urgent_jobs_.progress();
  // Before the time is read: a sample that this drain leaves behind will then ring again.
  programs_->ArmDoorbell();
  drained_ns_ = MonotonicNs();
  stream_.Drain(drained_ns_);
  processes_.OnCaughtUp(drained_ns_);
  resolver_.Retry(drained_ns_ - kMaxSampleWaitNs);
  resolver_.Publish(drained_ns_);
  draining_ns_ += ReadClockNs(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
}

void Sampler::OnSample(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                       std::optional<CopiedStack> copy) {
  if (std::exchange(kernel_code_changed_, false)) kernel_symbols_.Recheck();
  resolver_.Add(head, cpu, frames, std::move(copy));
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

Cost Sampler::cost() const {
  Cost cost;
  for (const wp_cpu& cpu : programs_->cpus()) cost.bpf_ns += cpu.run_ns;
  cost.process_ns = ReadClockNs(CLOCK_PROCESS_CPUTIME_ID) + runner_.CpuTimeNs();
  return cost;
}

std::array<uint64_t, WP_OUTCOME_COUNT> Sampler::firings() const {
  std::array<uint64_t, WP_OUTCOME_COUNT> total{};
  for (const wp_cpu& cpu : programs_->cpus()) {
    for (const wp_firings& event : cpu.events) {
      std::ranges::transform(total, event.outcomes, total.begin(), std::plus());
    }
  }
  return total;
}

}  // namespace wideprof
