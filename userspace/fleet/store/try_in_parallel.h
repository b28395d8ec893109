#pragma once

#include <vector>

#include "userspace/base/parallel.h"
#include "userspace/base/status.h"

namespace wideprof::fleet {

// Calls `work` for each item below `count`, on all CPUs, and returns the first failure.
inline absl::Status TryInParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> work) {
  std::vector<absl::Status> results(count);
  ParallelFor(count, [&](size_t item, size_t /*worker*/) { results[item] = work(item); });
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
