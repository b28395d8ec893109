// The kernel's records from every CPU, as one stream in order of time.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "userspace/base/event_loop.h"
#include "userspace/sampler/perf_ring.h"
#include "userspace/sampler/programs.h"
#include "userspace/tracker/process_table.h"
#include "userspace/unwind/copied_stack.h"

namespace wideprof {

class RecordStream {
 public:
  // What the records mean to others than the process table.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnReadable() = 0;
    virtual void OnSample(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                          std::optional<CopiedStack> copy) = 0;
    virtual void OnCgroup(const wp_cgroup_path& path) = 0;
    virtual void OnKernelCodeChanged() = 0;
    virtual void OnMappingsLost() = 0;
  };

  RecordStream(EventLoop& loop, SamplerPrograms& programs, ProcessTable& processes,
               Listener& listener, size_t sample_buffer_bytes)
      : loop_(loop),
        programs_(programs),
        processes_(processes),
        listener_(listener),
        sample_buffer_bytes_(sample_buffer_bytes) {}

  // Replaces any buffers that the CPU had, so drain first.
  absl::Status OpenCpu(int cpu);

  // Passes on every record up to `until_ns`, which must not be in the future: only then is each
  // mapping that a sample refers to sure to be in a buffer.
  void Drain(int64_t until_ns);

 private:
  struct Cpu {
    uint32_t number;
    PerfRing from_bpf;
    // Apart, so that a flood of samples can't cost a mapping.
    PerfRing from_kernel;
    EventLoop::Watch watches[2];
    // The copy that the next sample will claim.
    std::optional<CopiedStack> copy;
    uint64_t copy_time_ns = 0;
  };
  struct Entry {
    int64_t time_ns;
    uint32_t sequence;
    bool is_from_bpf;
    Cpu* cpu;
    const perf_event_header* record;  // null where the kernel's records may be missing
  };

  void Collect(Cpu& cpu, int64_t until_ns);
  void PassKernelRecord(const perf_event_header& record, int64_t time_ns);
  void PassBpfRecord(const perf_event_header& record, Cpu& cpu);

  EventLoop& loop_;
  SamplerPrograms& programs_;
  ProcessTable& processes_;
  Listener& listener_;
  const size_t sample_buffer_bytes_;
  absl::btree_map<int, std::unique_ptr<Cpu>> cpus_;
  std::vector<Entry> entries_;  // kept for its capacity
};

}  // namespace wideprof
