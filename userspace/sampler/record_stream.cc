#include "userspace/sampler/record_stream.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "userspace/base/clock.h"

namespace wideprof {
namespace {

constexpr size_t kKernelBufferBytes = 128 << 10;

// The layouts that <linux/perf_event.h> gives only in comments. All end with the time.
struct MapRecord {
  perf_event_header header;
  uint32_t pid, tid;
  uint64_t address, length, file_offset;
  uint32_t major, minor;
  uint64_t inode, generation;
  uint32_t protection, flags;
};
struct NameRecord {
  perf_event_header header;
  uint32_t pid, tid;
};
struct TaskRecord {
  perf_event_header header;
  uint32_t pid, parent_pid, tid, parent_tid;
};
// What bpf_perf_event_output makes of ours.
struct BpfRecord {
  perf_event_header header;
  uint32_t size;
  uint32_t type;
  uint64_t time_ns;  // the first field of every type
};

template <typename T>
const T& As(const void* record) {
  return *static_cast<const T*>(record);
}

int64_t TrailingTime(const perf_event_header& record) {
  return As<int64_t>(reinterpret_cast<const char*>(&record) + record.size - sizeof(int64_t));
}

perf_event_attr OutputEvent() {
  perf_event_attr event{};
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_BPF_OUTPUT;
  event.sample_period = 1;
  return event;
}

}  // namespace

absl::Status RecordStream::OpenCpu(int cpu) {
  // Either buffer wakes us when it is half full.
  perf_event_attr samples = OutputEvent();
  samples.sample_type = PERF_SAMPLE_RAW;
  perf_event_attr tasks = OutputEvent();
  tasks.sample_type = PERF_SAMPLE_TIME;
  tasks.wakeup_events = 1;  // this counts only samples, so BPF's one here is a doorbell
  tasks.mmap = tasks.mmap2 = tasks.comm = tasks.comm_exec = tasks.task = tasks.ksymbol = 1;
  tasks.sample_id_all = tasks.use_clockid = 1;
  tasks.clockid = CLOCK_MONOTONIC;

  ASSIGN_OR_RETURN(PerfRing from_bpf, PerfRing::Open(samples, cpu, sample_buffer_bytes_));
  ASSIGN_OR_RETURN(PerfRing from_kernel, PerfRing::Open(tasks, cpu, kKernelBufferBytes));
  RETURN_IF_ERROR(programs_.SetOutputs(cpu, from_bpf.fd(), from_kernel.fd()));
  auto opened = std::make_unique<Cpu>(cpu, std::move(from_bpf), std::move(from_kernel));
  const auto wake = [this] { listener_.OnReadable(); };
  ASSIGN_OR_RETURN(opened->watches[0], loop_.WatchReadable(opened->from_bpf.fd(), wake));
  ASSIGN_OR_RETURN(opened->watches[1], loop_.WatchReadable(opened->from_kernel.fd(), wake));
  cpus_[cpu] = std::move(opened);
  return absl::OkStatus();
}

void RecordStream::Collect(Cpu& cpu, int64_t until_ns) {
  const auto add = [&](int64_t time_ns, bool is_from_bpf, const perf_event_header* record) {
    if (time_ns > until_ns) return false;
    entries_.push_back(
        {time_ns, static_cast<uint32_t>(entries_.size()), is_from_bpf, &cpu, record});
    return true;
  };
  int64_t last_ns = 0;
  cpu.from_kernel.Peek([&](const perf_event_header& record) {
    last_ns = TrailingTime(record);
    return add(last_ns, false, &record);
  });
  // The kernel's own notice of a loss comes only with the next record that fits.
  if (cpu.from_kernel.IsNearlyFull()) add(std::min(last_ns, until_ns), false, nullptr);
  cpu.from_bpf.Peek([&](const perf_event_header& record) {
    // BPF counts what it could not send.
    return record.type != PERF_RECORD_SAMPLE || add(As<BpfRecord>(&record).time_ns, true, &record);
  });
}

void RecordStream::Drain(int64_t until_ns) {
  entries_.clear();
  for (const auto& [number, cpu] : cpus_) Collect(*cpu, until_ns);
  std::ranges::sort(entries_, {},
                    [](const Entry& entry) { return std::pair(entry.time_ns, entry.sequence); });
  for (const Entry& entry : entries_) {
    if (entry.is_from_bpf) {
      PassBpfRecord(*entry.record, *entry.cpu);
    } else if (entry.record == nullptr || entry.record->type == PERF_RECORD_LOST) {
      listener_.OnMappingsLost();
    } else {
      PassKernelRecord(*entry.record, entry.time_ns);
    }
  }
  for (const auto& [number, cpu] : cpus_) {
    cpu->from_kernel.Release();
    cpu->from_bpf.Release();
    std::atomic_ref copied(programs_.cpus()[number].copied_bytes);
    if (copied.load(std::memory_order_relaxed) != 0) copied.store(0, std::memory_order_relaxed);
  }
}

void RecordStream::PassKernelRecord(const perf_event_header& record, int64_t time_ns) {
  if (record.type == PERF_RECORD_KSYMBOL) return listener_.OnKernelCodeChanged();
  // A process outside our pid namespace has the id 0.
  if (record.type == PERF_RECORD_SAMPLE || As<NameRecord>(&record).pid == 0) return;
  if (record.type == PERF_RECORD_MMAP2) {
    const auto& map = As<MapRecord>(&record);
    const MappedRange range = {map.address,
                               map.address + map.length,
                               map.file_offset,
                               {makedev(map.major, map.minor), map.inode},
                               map.generation};
    processes_.OnMap(map.pid, map.tid, range, reinterpret_cast<const char*>(&map + 1), time_ns);
  } else if (record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) {
    processes_.OnExec(As<NameRecord>(&record).pid, time_ns);
  } else if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT) {
    const auto& task = As<TaskRecord>(&record);
    if (task.pid != task.tid) return;
    if (record.type == PERF_RECORD_EXIT) return processes_.OnExit(task.pid, time_ns);
    processes_.OnFork(task.pid, task.parent_pid, time_ns);
  }
}

void RecordStream::PassBpfRecord(const perf_event_header& record, Cpu& cpu) {
  const auto& head = As<BpfRecord>(&record);
  const void* body = &head.time_ns;
  if (head.type == WP_RECORD_CGROUP) return listener_.OnCgroup(As<wp_cgroup_path>(body));
  // The rest of an earlier copy did not fit in the buffer.
  if (cpu.copy && cpu.copy_time_ns != head.time_ns) cpu.copy.reset();
  if (head.type == WP_RECORD_SAMPLE) {
    const auto& sample = As<wp_sample>(body);
    if (sample.has_copy == 0) cpu.copy.reset();
    return listener_.OnSample(sample, cpu.number,
                              {reinterpret_cast<const uint64_t*>(&sample + 1),
                               static_cast<size_t>(sample.kernel_depth + sample.user_depth)},
                              std::exchange(cpu.copy, std::nullopt));
  }
  if (!cpu.copy) cpu.copy.emplace();
  cpu.copy_time_ns = head.time_ns;
  if (head.type == WP_RECORD_RESUME) {
    cpu.copy->SetStart(As<wp_resume>(body).cursor, As<wp_resume>(body).code);
  } else {
    const auto& page = As<wp_stack_page>(body);
    cpu.copy->AddPage(page.address, {reinterpret_cast<const char*>(page.bytes), page.size});
  }
}

}  // namespace wideprof
