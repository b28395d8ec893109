// Reads a profile's file in steps, so that its start can be judged before the rest is read.
#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

// Appends to `bytes` until it has `size`, or the file ends.
absl::Status ReadUpTo(size_t size, int fd, const std::string& path, std::vector<char>& bytes);

// Appends to the end of the file, which may have up to 2 GiB.
absl::Status ReadRest(int fd, const std::string& path, std::vector<char>& bytes);

}  // namespace wideprof
