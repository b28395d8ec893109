// Finds the very file that a process mapped, though it was deleted or replaced, lies in a
// container, or the process is gone. This needs privileges and can block, so it runs in a job.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "userspace/base/file.h"
#include "userspace/tracker/proc_maps.h"

namespace wideprof {

struct FileClues {
  FileKey key;
  uint64_t generation = 0;
  // Threads that have it mapped, or else may see its path: the sampled one first, then others and
  // its ancestors. 0 where there is none.
  std::array<uint32_t, 4> tids{};
  // A file found by path, and written since this time, is not what was mapped.
  int64_t mapped_unix_ns = 0;
};

// Returns a readable descriptor. Fails with kNotFound if the sampled thread is gone and the path
// leads elsewhere, and with kUnimplemented if the mapping is not of a regular file.
absl::StatusOr<Fd> OpenMappedFile(const FileClues& clues, const std::string& path);

// Whether a later command on this host will find `file` at `path`.
bool IsAtPath(const Fd& file, const std::string& path);

}  // namespace wideprof
