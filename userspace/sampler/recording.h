// Writes a sampler's samples to a dump. Here addresses become frames that are safe to hand over,
// and what has a name only on this host gets it.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "exporters/dump/writer.h"
#include "userspace/elf/symbols.h"
#include "userspace/sampler/sampler.h"

namespace wideprof {

class Recording {
 public:
  // `start_ns` is the header's start, on MonotonicNs's clock.
  Recording(const ProfileHeader& header, int64_t start_ns, Sampler& sampler);

  void Add(const ResolvedSample& sample);

  // Whether memory would like a chunk taken now, ahead of time.
  bool IsFull() const;

  // The dump's next bytes, as DumpWriter gives them. The totals get their duration from `end_ns`.
  std::string TakeChunk(Totals totals, int64_t end_ns, bool is_last);

  uint64_t samples() const { return samples_; }
  uint64_t complete_samples() const { return complete_samples_; }

 private:
  using TaskKey = std::array<uint64_t, sizeof(wp_task_facts) / 8>;
  // A binary in the dump that may yet gain its hash.
  struct Unsettled {
    BinaryId id;
    std::shared_ptr<const MappedFile> file;
  };

  bool AreTablesFull() const;
  ThreadId ThreadOf(const wp_task_facts& task);
  BinaryId BinaryOf(const MappedFile& file);
  FrameId NewUserFrame(const UserFrame& frame);
  FrameId NewKernelFrame(uint64_t address);
  std::string VdsoFunction(uint64_t offset);
  void SettleBinaries(bool is_last);

  DumpWriter writer_;
  const int64_t start_ns_;
  const size_t cpus_;
  const std::string kernel_build_id_;
  Sampler& sampler_;

  absl::flat_hash_map<TaskKey, ThreadId> threads_;
  // By a kernel address, or by a file's id and an offset.
  absl::flat_hash_map<uint64_t, FrameId> frames_;
  absl::flat_hash_map<uint32_t, BinaryId> binaries_;
  absl::flat_hash_map<std::string, BinaryId> kernel_binaries_;
  std::vector<Unsettled> unsettled_;
  uint64_t kernel_generation_ = 0;
  std::optional<ElfFile> vdso_;
  std::optional<SymbolTable> vdso_symbols_;

  std::vector<FrameId> stack_;  // kept for its capacity
  uint64_t samples_ = 0;
  uint64_t complete_samples_ = 0;
};

}  // namespace wideprof
