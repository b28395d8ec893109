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
#include "userspace/profile/visibility.h"
#include "userspace/sampler/sampler.h"

namespace wideprof {

struct RecordingConfig {
  std::vector<SampledEvent> events;
  Target target;
  std::map<std::string, std::string> labels;
  Visibility visibility = Visibility::Everything();
  bool is_reserved = true;
  // Whether the cost in the dump counts from the sampler's creation, rather than from now.
  bool bears_start_up = false;
};

//   ASSIGN_OR_RETURN(auto recording, Recording::Start(sampler, config, MonotonicNs()));
//   ...run the sampler, and now and then write recording->TakeChunk(recording->totals())
//   recording->End(MonotonicNs());
//   ...run the sampler until recording->IsSettled(), and write TakeLastChunk
class Recording {
 public:
  // `start_ns` is now, or the moment just past at which another recording ended.
  static absl::StatusOr<std::unique_ptr<Recording>> Start(Sampler& sampler, RecordingConfig config,
                                                          int64_t start_ns);

  void End(int64_t end_ns);
  // After End: every sample is in, and the binaries are hashed or their time is up.
  bool IsSettled() const;

  Totals totals();
  // Chunks come quickly at first, so that a run that is killed early has something to show, and
  // then rarely enough to compress well. Drain the sampler before taking one.
  int64_t next_chunk_ns() const { return next_chunk_ns_; }
  // Whether memory would like a chunk taken now, ahead of time.
  bool IsFull() const;
  // The dump's next bytes, as DumpWriter gives them.
  std::string TakeChunk(const Totals& totals);
  std::string TakeLastChunk(const Totals& totals);

  const ProfileHeader& header() const { return header_; }
  int64_t start_ns() const { return start_ns_; }
  uint64_t samples() const { return samples_; }
  uint64_t complete_samples() const { return complete_samples_; }

 private:
  using TaskKey = std::array<uint64_t, sizeof(wp_task_facts) / 8>;
  // A binary in the dump that may yet gain its hash.
  struct Unsettled {
    BinaryId id;
    std::shared_ptr<const MappedFile> file;
  };

  Recording(Sampler& sampler, const RecordingConfig& config, int64_t start_ns);

  bool Add(const ResolvedSample& sample, EventId event, uint64_t weight);
  bool AreTablesFull() const;
  // Nothing for a thread that may not be seen.
  std::optional<ThreadId> ThreadOf(const wp_task_facts& task);
  BinaryId BinaryOf(const MappedFile& file);
  FrameId NewUserFrame(const UserFrame& frame);
  FrameId NewKernelFrame(uint64_t address);
  std::string VdsoFunction(uint64_t offset);
  void PrepareChunk(const Totals& totals, bool is_last);

  Sampler& sampler_;
  const ProfileHeader header_;
  const Visibility visibility_;
  const Cost cost_before_;
  const uint64_t host_cpu_before_ns_;
  const int64_t start_ns_;
  std::optional<int64_t> end_ns_;
  uint64_t host_cpu_after_ns_ = 0;
  int64_t next_chunk_ns_ = start_ns_ + kSecondNs;
  DumpWriter writer_;
  std::unique_ptr<Subscription> subscription_;

  absl::flat_hash_map<TaskKey, std::optional<ThreadId>> threads_;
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
