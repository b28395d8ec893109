// Writes the samples of Profiles as one dump. Only the threads, frames and binaries that a sample
// refers to get into it, so a caller hides the rest by removing samples first.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "exporters/dump/writer.h"
#include "userspace/base/status.h"

namespace wideprof {

class ProfileWriter {
 public:
  // Without `kernel_stacks`, the kernel's part of each stack becomes one frame named "[kernel]".
  explicit ProfileWriter(const ProfileHeader& header, bool kernel_stacks = true)
      : writer_(header),
        kernel_build_id_(header.host.kernel_build_id),
        kernel_stacks_(kernel_stacks) {}

  // Adds its samples and gauges, whose times and events must already be those of our header.
  // Entries that equal earlier ones are shared.
  void Add(const Profile& profile) {
    Add(profile, [] {});
  }

  // Writes all of `profile` as a whole dump, a chunk at a time.
  static absl::Status WriteWhole(const Profile& profile,
                                 absl::FunctionRef<absl::Status(absl::string_view)> write);

  // As DumpWriter's. Taking a chunk also keeps the tables within a fixed size.
  size_t pending_bytes() const { return writer_.pending_bytes(); }
  std::string TakeChunk(const Totals& totals);
  std::string TakeLastChunk(const Totals& totals) { return writer_.TakeLastChunk(totals); }
  bool tables_are_full() const;

 private:
  void Add(const Profile& profile, absl::FunctionRef<void()> after_sample);
  BinaryId IdOf(const Binary& binary);
  ThreadId IdOf(const Thread& thread);
  FrameId IdOf(BinaryId binary, const Frame& frame);
  FrameId WholeKernelFrame();

  DumpWriter writer_;
  const std::string kernel_build_id_;
  const bool kernel_stacks_;
  bool is_one_profile_ = false;  // whose frames differ already
  absl::flat_hash_map<std::tuple<Binary::Kind, std::string, std::string, std::string, uint64_t>,
                      BinaryId>
      binaries_;
  absl::flat_hash_map<uint32_t, std::pair<Thread, ThreadId>> latest_thread_of_tid_;
  size_t thread_count_ = 0;
  absl::flat_hash_map<std::pair<BinaryId, uint64_t>, FrameId> unnamed_frames_;
  absl::flat_hash_map<std::string, FrameId> named_frames_;
};

}  // namespace wideprof
