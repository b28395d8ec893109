#include "userspace/counters/task_accounting.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "absl/strings/str_cat.h"
#include "bpf/counters.skel.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

constexpr size_t kMaxCgroupPaths = 8192;
constexpr wp_mark kMark = {0, 1};

// A VM may declare hundreds of possible CPUs that it will never be given.
size_t CpusToProvideFor() {
  const size_t present = ReadCpuList("/sys/devices/system/cpu/present").size();
  return std::min<size_t>(CpuLimit(), present + 16);
}

// Some builds of Linux 6.12 have lost bpf_perf_event_read_value.
bool CanReadCounterTimes() {
  const Fd events(bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "wp_probe", 4, 4, 1, nullptr));
  constexpr int kBytes = sizeof(wp_reading);
  const bpf_insn code[] = {
      {BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, events.get()},
      {},
      {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2},
      {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_3, .src_reg = BPF_REG_10},
      {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_3, .imm = -kBytes},
      {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_4, .imm = kBytes},
      {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value},
      {.code = BPF_JMP | BPF_EXIT},
  };
  const Fd program(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "wp_probe", "Dual BSD/GPL", code,
                                 std::size(code), nullptr));
  return program.valid();
}

// For those kernels: shares the time that each counter ran on a CPU among the accounts in which its
// group counted anything.
void ShareRunningTime(const Usage& of_cpu, absl::Span<wp_account> accounts) {
  for (size_t i = 0; i < kCounterCount; ++i) {
    const double coverage = of_cpu.counters[i].Coverage().value_or(1);
    if (coverage == 1) continue;
    const auto has_run = [i](const wp_usage& usage) {
      return usage.counters[i].value != 0 || usage.counters[i ^ 1].value != 0;
    };
    double all_ns = 0;
    double run_ns = 0;
    for (const wp_account& account : accounts) {
      all_ns += account.usage.counters[i].enabled_ns;
      run_ns += has_run(account.usage) ? account.usage.counters[i].enabled_ns : 0;
    }
    for (wp_account& account : accounts) {
      wp_reading& reading = account.usage.counters[i];
      if (reading.enabled_ns == 0) continue;
      const double share = has_run(account.usage) ? std::min(1.0, coverage * all_ns / run_ns) : 0;
      reading.running_ns = share * reading.enabled_ns;
    }
  }
}

}  // namespace

TaskAccounting::TaskAccounting(CountBy by)
    : object_(wp_counters__open_opts(PrepareToOpenBpfObject()), wp_counters__destroy),
      news_(nullptr, ring_buffer__free),
      book_(by) {}

TaskAccounting::~TaskAccounting() = default;

absl::StatusOr<std::unique_ptr<TaskAccounting>> TaskAccounting::Load(const wp_host& host,
                                                                     const Target& target,
                                                                     CountBy by, EventLoop& loop) {
  std::unique_ptr<TaskAccounting> self(new TaskAccounting(by));
  wp_counters* object = self->object_.get();
  if (object == nullptr) return BpfError("can't open the BPF programs");
  const size_t cpus = CpusToProvideFor();
  self->table_size_ = std::clamp<size_t>(std::bit_floor(4096 / cpus), 512, 2048);
  object->rodata->can_read_counter_times = CanReadCounterTimes();
  object->rodata->host = host;
  object->rodata->target = target.ForKernel(kMark);
  object->rodata->table_bits = std::countr_zero(self->table_size_);
  bpf_map__set_max_entries(object->maps.wp_ledgers, CpuLimit());
  bpf_map__set_max_entries(object->maps.wp_events, CpuLimit() * WP_COUNTER_COUNT);
  bpf_map__set_max_entries(object->maps.wp_accounts, cpus * 2 * self->page_size());
  bpf_program__set_autoload(object->progs.wp_inherit_mark, !target.pids.empty());
  RETURN_IF_ERROR(LoadBpfObject(object->skeleton));
  ASSIGN_OR_RETURN(self->ledgers_, MapBpfArray(object->maps.wp_ledgers));
  ASSIGN_OR_RETURN(self->accounts_, MapBpfArray(object->maps.wp_accounts));
  RETURN_IF_ERROR(self->Attach(target, loop));
  return self;
}

absl::Status TaskAccounting::Attach(const Target& target, EventLoop& loop) {
  const auto on_news = [](void* self, void* record, size_t size) {
    if (size == sizeof(wp_cgroup_path)) {
      static_cast<TaskAccounting*>(self)->LearnCgroup(*static_cast<const wp_cgroup_path*>(record));
    }
    return 0;
  };
  const int news_fd = bpf_map__fd(object_->maps.wp_news);
  news_.reset(ring_buffer__new(news_fd, on_news, this, nullptr));
  if (!news_) return BpfError("can't map the BPF programs' buffer");
  ASSIGN_OR_RETURN(watch_, loop.WatchReadable(news_fd, [this] { DrainFullTables(); }));

  const auto& programs = object_->progs;
  for (const bpf_program* program :
       {programs.wp_inherit_mark, programs.wp_on_exec, programs.wp_on_switch}) {
    if (!bpf_program__autoload(program)) continue;
    ASSIGN_OR_RETURN(BpfLink link, AttachBpfProgram(program));
    links_.push_back(std::move(link));
  }
  // Before any CPU is counted, since an account remembers whether its task is in the target.
  if (target.pids.empty()) return absl::OkStatus();
  const int marks_fd = bpf_map__fd(object_->maps.wp_marks);
  for (const uint32_t pid : target.pids) RETURN_IF_ERROR(MarkProcess(marks_fd, pid, kMark));
  if (target.descendants) {
    for (const uint32_t pid : *target.descendants) MarkProcess(marks_fd, pid, kMark).IgnoreError();
  } else {
    MarkDescendants(marks_fd, target.pids, kMark);
  }
  return absl::OkStatus();
}

absl::Status TaskAccounting::UseCpu(int cpu, CpuCounters& counters) {
  wp_ledger& ledger = ledgers_.as<wp_ledger>()[cpu];
  if (cpus_.contains(cpu)) {
    std::atomic_ref(ledger.counter_mask).store(0);
    RETURN_IF_ERROR(Drain(cpu));  // after which nothing reads the old events
  } else if (const size_t first = cpus_.size() * 2 * page_size();
             first < accounts_.size() / sizeof(wp_account)) {
    ledger.first_account = first;
  } else {
    return absl::UnavailableError(
        absl::StrCat("CPU ", cpu, " is not counted: too many were added. Start again"));
  }
  cpus_[cpu] = {{static_cast<uint32_t>(cpu), counters.core_type()}, &counters};
  const uint64_t opened_ns = object_->rodata->can_read_counter_times != 0 ? 0 : MonotonicNs();
  uint32_t mask = 0;
  for (uint32_t counter = 0; counter < WP_COUNTER_COUNT; ++counter) {
    const int fd = counters.fd(counter);
    const uint32_t index = cpu * WP_COUNTER_COUNT + counter;
    if (fd < 0) continue;
    if (bpf_map_update_elem(bpf_map__fd(object_->maps.wp_events), &index, &fd, BPF_ANY) != 0) {
      return BpfError("can't give the BPF programs their counters");
    }
    ledger.last.counters[counter] = {0, opened_ns, opened_ns};
    mask |= 1 << counter;
  }
  std::atomic_ref(ledger.counter_mask).store(mask);
  std::atomic_ref(ledger.is_counted).store(1);
  return absl::OkStatus();
}

absl::Status TaskAccounting::Drain(int cpu) {
  wp_ledger& ledger = ledgers_.as<wp_ledger>()[cpu];
  const uint64_t page = std::atomic_ref(ledger.page).fetch_xor(1);
  bpf_test_run_opts options{};
  options.sz = sizeof options;
  options.ctx_in = &page;
  options.ctx_size_in = sizeof page;
  options.flags = BPF_F_TEST_RUN_ON_CPU;
  options.cpu = cpu;
  // ENXIO: the CPU is offline, so nothing runs there.
  if (bpf_prog_test_run_opts(bpf_program__fd(object_->progs.wp_flush), &options) != 0 &&
      errno != ENXIO) {
    return BpfError(absl::StrCat("can't read the counters of CPU ", cpu));
  }
  ring_buffer__consume(news_.get());

  const auto& [place, counters] = cpus_[cpu];
  wp_account* accounts = accounts_.as<wp_account>() + ledger.first_account + page * page_size();
  if (object_->rodata->can_read_counter_times == 0) {
    ShareRunningTime(counters->Take(), {accounts, page_size()});
  }
  book_.AddNamed(place, kIdleName, std::exchange(accounts[WP_IDLE_ACCOUNT].usage, {}));
  book_.AddNamed(place, kOtherName, std::exchange(accounts[WP_OVERFLOW_ACCOUNT].usage, {}));
  for (wp_account& account : absl::MakeSpan(accounts + WP_FIXED_ACCOUNTS, table_size_)) {
    if (account.key.pid == 0) continue;
    if (account.is_target != 0) book_.Add(place, account, CgroupPath(account.task.cgroup));
    account = {};
  }
  ledger.used[page] = 0;
  return absl::OkStatus();
}

void TaskAccounting::DrainFullTables() {
  ring_buffer__consume(news_.get());
  // Draining one CPU may take another's news with it, so go on until none is left.
  for (bool again = true; std::exchange(again, false);) {
    for (const auto& [cpu, known] : cpus_) {
      wp_ledger& ledger = ledgers_.as<wp_ledger>()[cpu];
      // A failure will show at the next Take.
      if (std::atomic_ref(ledger.used[ledger.page]).load() >= table_size_ / 2) {
        again = Drain(cpu).ok();
      }
    }
  }
}

void TaskAccounting::LearnCgroup(const wp_cgroup_path& path) {
  if (cgroup_paths_[0].size() >= kMaxCgroupPaths) {
    cgroup_paths_[1] = std::exchange(cgroup_paths_[0], {});
    std::ranges::fill(object_->bss->sent_cgroups, 0);
  }
  cgroup_paths_[0][path.cgroup] = CgroupPathOfNames({path.names, path.size});
}

const std::string& TaskAccounting::CgroupPath(uint64_t cgroup) const {
  static const std::string unknown;
  for (const auto& paths : cgroup_paths_) {
    if (const auto found = paths.find(cgroup); found != paths.end()) return found->second;
  }
  return unknown;
}

absl::StatusOr<std::vector<CounterRow>> TaskAccounting::Take() {
  for (const auto& [cpu, known] : cpus_) RETURN_IF_ERROR(Drain(cpu));
  DrainFullTables();
  return book_.Take();
}

}  // namespace wideprof
