#include "userspace/counters/session.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "userspace/base/clock.h"
#include "userspace/counters/task_accounting.h"
#include "userspace/sampler/host.h"

namespace wideprof {
namespace {

// A CPU's time vanishes from /proc/stat while it is offline, so we look now and then.
constexpr int64_t kCpuTimeIntervalNs = 250 * kMillisecondNs;

bool ChoosesTasks(const Target& target) { return target.ForKernel({}).flags != 0; }

// Those of the rows, and every one above them.
absl::flat_hash_set<std::string> CgroupsOver(const std::vector<CounterRow>& rows) {
  absl::flat_hash_set<std::string> paths = {"/"};
  for (const CounterRow& row : rows) {
    absl::string_view path = row.task ? row.task->cgroup : absl::string_view();
    while (absl::StartsWith(path, "/") && paths.emplace(path).second) {
      path = path.substr(0, path.rfind('/'));
    }
  }
  return paths;
}

}  // namespace

CountingSession::CountingSession(CountingConfig config) : config_(std::move(config)) {
  if (config_.needs_tasks || ChoosesTasks(config_.target) || config_.by == CountBy::kProcess ||
      config_.by == CountBy::kCgroup) {
    method_ = Method::kEachTask;
  } else if (config_.by == CountBy::kCpu || !config_.target.cpus.empty() ||
             FindCorePmus().size() > 1) {
    method_ = Method::kEachCpu;
  } else {
    method_ = Method::kWholeMachine;
  }
}

CountingSession::~CountingSession() = default;

absl::StatusOr<std::unique_ptr<CountingSession>> CountingSession::Start(CountingConfig config,
                                                                        EventLoop& loop) {
  RETURN_IF_ERROR(CheckPrivileges());
  std::unique_ptr<CountingSession> session(new CountingSession(std::move(config)));
  const CounterChoice choice = {.switches_and_faults = session->method_ == Method::kEachCpu,
                                .cpus = session->config_.target.cpus};
  ASSIGN_OR_RETURN(session->machine_, MachineCounters::Open(choice, loop));
  session->notices_ = session->machine_->ExplainAbsent();
  if (session->method_ == Method::kEachTask) RETURN_IF_ERROR(session->StartTaskAccounting(loop));
  RETURN_IF_ERROR(session->Read().status());  // drops what was counted while we set up
  return session;
}

absl::Status CountingSession::StartTaskAccounting(EventLoop& loop) {
  RETURN_IF_ERROR(CheckHost());
  const HostAbilities host = ProbeHost();
  for (const std::string& limitation : host.limitations) {
    if (!absl::StrContains(limitation, "stacks")) notices_.push_back(limitation);
  }
  const Target& target = config_.target;
  ASSIGN_OR_RETURN(tasks_, TaskAccounting::Load(host.for_kernel, target, config_.by, loop));
  for (auto& [cpu, counters] : machine_->cpus()) {
    RETURN_IF_ERROR(tasks_->UseCpu(cpu, counters));
  }
  if (config_.by == CountBy::kCgroup) {
    throttling_.emplace(CgroupMounts(), std::nullopt);
  } else if (config_.by == CountBy::kHost && target.cgroup) {
    throttling_.emplace(CgroupMounts(), target.cgroup->path);
  }
  return absl::OkStatus();
}

void CountingSession::Work() {
  for (const int cpu : machine_->FollowHotplug()) {
    if (!tasks_) break;
    const absl::Status status = tasks_->UseCpu(cpu, machine_->cpus()[cpu]);
    if (!status.ok() && std::ranges::count(notices_, std::string(status.message())) == 0) {
      notices_.emplace_back(status.message());
    }
  }
  if (MonotonicNs() >= next_work_ns_) ReadCpuTimes();
}

void CountingSession::ReadCpuTimes() {
  next_work_ns_ = MonotonicNs() + kCpuTimeIntervalNs;
  const KernelTotals now = ParseKernelTotals(ReadFile("/proc/stat").value_or(""), "");
  for (const auto& [cpu, total_ns] : now.online_cpu_ns) {
    uint64_t& last_ns = last_totals_.online_cpu_ns.try_emplace(cpu, total_ns).first->second;
    unread_cpu_ns_[cpu] += total_ns - std::exchange(last_ns, total_ns);
  }
}

CounterRow CountingSession::ReadWholeMachine() {
  CounterRow row;
  for (auto& [cpu, counters] : machine_->cpus()) row.usage += counters.Take();
  const KernelTotals now =
      ParseKernelTotals(ReadFile("/proc/stat").value_or(""), ReadFile("/proc/vmstat").value_or(""));
  const KernelTotals before = std::exchange(last_totals_, now);
  row.usage.cpu_ns = now.cpu_ns - before.cpu_ns;
  row.usage.switches = now.switches - before.switches;
  row.usage.faults = now.faults - before.faults;
  return row;
}

std::vector<CounterRow> CountingSession::ReadEachCpu() {
  ReadCpuTimes();
  std::vector<CounterRow> rows;
  for (auto& [cpu, counters] : machine_->cpus()) {
    rows.push_back({.cpu = cpu, .core_type = counters.core_type(), .usage = counters.Take()});
    rows.back().usage.cpu_ns = std::exchange(unread_cpu_ns_[cpu], 0);
  }
  return rows;
}

absl::StatusOr<std::vector<CounterRow>> CountingSession::ReadEachTask() {
  ASSIGN_OR_RETURN(std::vector<CounterRow> rows, tasks_->Take());
  if (throttling_) AddThrottling(rows);
  // A host or a CPU on which the target did not run still has its row.
  if (config_.by == CountBy::kHost || config_.by == CountBy::kCpu) {
    for (const auto& [cpu, counters] : machine_->cpus()) {
      rows.push_back({.cpu = cpu, .core_type = counters.core_type()});
    }
  }
  return rows;
}

void CountingSession::AddThrottling(std::vector<CounterRow>& rows) {
  const Target& target = config_.target;
  const bool takes_all = !ChoosesTasks(target);
  const absl::flat_hash_set<std::string> over_tasks = CgroupsOver(rows);
  for (const auto& [path, throttling] : throttling_->Take()) {
    if (takes_all || over_tasks.contains(path) || (target.cgroup && target.cgroup->path == path)) {
      rows.push_back({.task = Thread{.cgroup = path, .container = ContainerOfCgroup(path)},
                      .throttling = throttling});
    }
  }
}

absl::StatusOr<std::vector<CounterRow>> CountingSession::Read() {
  const int64_t now_ns = MonotonicNs();
  const int64_t duration_ns = now_ns - std::exchange(last_read_ns_, now_ns);
  const int64_t start_unix_ns = UnixNs() - duration_ns;
  std::vector<CounterRow> rows;
  if (method_ == Method::kEachTask) {
    ASSIGN_OR_RETURN(rows, ReadEachTask());
  } else {
    rows = method_ == Method::kEachCpu ? ReadEachCpu() : std::vector{ReadWholeMachine()};
  }
  for (CounterRow& row : rows) {
    row.start_unix_ns = start_unix_ns;
    row.duration_ns = duration_ns;
  }
  return rows;
}

}  // namespace wideprof
