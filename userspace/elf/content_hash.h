// The hash by which a binary is known.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/status.h"

namespace wideprof {

inline constexpr uint64_t kMaxHashedBytes = uint64_t{4} << 30;

// The SHA-256 of a regular file in lower-case hex, whatever the descriptor's position. The bytes
// that were hashed are also written to `copy_to_fd`, if given. A file over kMaxHashedBytes fails
// with kOutOfRange. Works in a confined job.
absl::StatusOr<std::string> HashFile(int fd, int copy_to_fd = -1);

std::string HashBytes(absl::string_view bytes);

// Whether `text` looks like what HashFile returns, and so is safe in a path.
bool IsContentHash(absl::string_view text);
// The same for a build ID, which is long enough to be split into a folder and a name.
bool IsBuildId(absl::string_view text);

}  // namespace wideprof
