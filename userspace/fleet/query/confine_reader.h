// Confines a process that must open files, start threads and do nothing else.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/status.h"

namespace wideprof::fleet {

// From here this process can't write a file, use the network, or start or signal a process. Where
// the kernel has Landlock, this thread and those that it starts can read only in `folder`, and its
// cgroup's limits.
absl::Status ConfineToReading(const std::string& folder, uint64_t max_heap_bytes);

}  // namespace wideprof::fleet
