// Turns the addresses of a sample into files and offsets. It checks the kernel's walk against the
// mappings of that moment, finishes the walks that the kernel could not, and tells the kernel what
// it lacked. A sample waits here while jobs fetch what it needs.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "bpf/abi.h"
#include "userspace/tracker/file_loader.h"
#include "userspace/tracker/process_table.h"
#include "userspace/unwind/copied_stack.h"

namespace wideprof {

struct UserFrame {
  const MappedFile* file;
  uint64_t offset;
};

// Valid only during the call that passes it.
struct ResolvedSample {
  const wp_sample& head;
  uint32_t cpu;
  absl::Span<const uint64_t> kernel_frames;  // both leaf first
  absl::Span<const UserFrame> user_frames;
  StackEnd end;
};

class StackResolver {
 public:
  using Sink = std::function<void(const ResolvedSample&)>;

  StackResolver(ProcessTable& processes, FileLoader& loader, TableStore& store,
                size_t max_waiting_bytes, Sink sink)
      : processes_(processes),
        loader_(loader),
        store_(store),
        max_waiting_bytes_(max_waiting_bytes),
        sink_(std::move(sink)) {}

  // `frames` is as in the record. Every sample reaches the sink once, now or later.
  void Add(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
           std::optional<CopiedStack> copy);

  // Goes on with the waiting samples. Those taken before `give_up_before_ns` end where they stand.
  void Retry(int64_t give_up_before_ns);

  // Gives the kernel the mappings that it has missed, as the records up to `as_of_ns` have them.
  void Publish(int64_t as_of_ns);

  // When the oldest waiting sample was taken; INT64_MAX if none waits.
  int64_t oldest_waiting_ns() const {
    return waiting_.empty() ? INT64_MAX : static_cast<int64_t>(waiting_.front().head.time_ns);
  }

 private:
  struct Work {
    wp_sample head;
    uint32_t cpu;
    std::vector<uint64_t> kernel_frames;
    std::vector<uint64_t> user_frames;
    std::optional<CopiedStack> copy;
    std::shared_ptr<Process> process;
    AddressSpace space;        // at the sample's time
    AddressSpace walked_with;  // what the kernel had; empty if that is no longer known
    StackEnd end;
    size_t checked_frames = 0;
    size_t size_bytes = 0;
  };
  struct Update {
    uint64_t image = 0;
    bool is_trusted = false;
  };

  bool DeliverIfPlain(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                      const Process& process);
  // Each of these returns false, or WP_END_NOT_LOADED, if it has to wait.
  bool Advance(Work& work);
  bool CheckKernelWalk(Work& work);
  wp_stack_end Locate(Work& work, uint64_t address, bool is_leaf, const Mapping*& mapping);
  wp_stack_end FindRule(Work& work, const Mapping& mapping, uint64_t address, wp_rule& rule);

  static const Mapping* FindMapping(const Work& work, uint64_t address);
  void GiveUp(Work& work);
  void Deliver(Work& work);
  void NoteWhatKernelLacks(const Work& work);

  ProcessTable& processes_;
  FileLoader& loader_;
  TableStore& store_;
  const size_t max_waiting_bytes_;
  Sink sink_;
  std::list<Work> waiting_;
  size_t waiting_bytes_ = 0;
  size_t peak_waiting_bytes_ = 0;
  absl::flat_hash_map<std::shared_ptr<Process>, Update> updates_;
  std::vector<UserFrame> frames_;  // kept for its capacity
};

}  // namespace wideprof
