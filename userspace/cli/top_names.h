// Names the frames of one profile after another, and reads a binary only for frames that are new.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof {

class FrameNames {
 public:
  FrameNames(SymbolSources sources, JobRunner& runner)
      : sources_(std::move(sources)), runner_(runner) {}

  // Names the frames in the samples' stacks. A large program keeps showing new addresses, so unless
  // `is_urgent` it spends only a small share of the time on them, and leaves them for a later call.
  absl::Status Name(Profile& profile, bool is_urgent);

 private:
  const SymbolSources sources_;
  JobRunner& runner_;
  // By a binary's hash and an offset.
  absl::flat_hash_map<std::string, absl::flat_hash_map<uint64_t, Frame>> known_;
  size_t known_frames_ = 0;
  int64_t next_reading_ns_ = 0;
};

}  // namespace wideprof
