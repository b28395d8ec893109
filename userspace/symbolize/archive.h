// Unpacks the ELF files of a package, with libarchive in a confined job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/job.h"

namespace wideprof {

inline constexpr uint64_t kMaxUnpackedBytes = uint64_t{16} << 30;

// By its first bytes: a .deb or an .rpm.
bool IsPackage(absl::string_view start);

struct UnpackedFile {
  std::string name;
  uint64_t position = 0;
  uint64_t size = 0;
  void Fields(auto visit) { visit(name, position, size); }
};

// Writes them one after another to `output`. No name in the package is used as a path.
absl::StatusOr<std::vector<UnpackedFile>> UnpackElfFiles(JobRunner& runner, int package,
                                                         int output);

}  // namespace wideprof
