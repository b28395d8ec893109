// The confined job that names frames from an index. Demangling is as unsafe as parsing.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/profile/profile.h"

namespace wideprof {

struct OpenIndex {
  int fd = -1;
  uint64_t bytes = 0;
};

// The index is out of date if any of `paths` has a file whose signature is not among `seen`.
struct Freshness {
  std::vector<std::string> paths;
  std::vector<uint64_t> seen;  // sorted
  void Fields(auto visit) { visit(paths, seen); }
};

// Names `frames`, which are of one binary, and best sorted by offset. A frame keeps what it has if
// the index knows nothing of it. Returns false, having done nothing, if the index is out of date or
// corrupt.
absl::StatusOr<bool> NameFrames(JobRunner& runner, OpenIndex index, const Freshness& freshness,
                                bool is_kernel, absl::Span<Frame* const> frames);

// The source files that an index names.
absl::StatusOr<std::vector<std::string>> ListSourceFiles(JobRunner& runner, OpenIndex index);

}  // namespace wideprof
