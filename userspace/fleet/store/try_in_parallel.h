#pragma once

#include <atomic>
#include <vector>

#include "userspace/base/parallel.h"
#include "userspace/base/status.h"

namespace wideprof::fleet {

// Calls `work` for each item below `count`, on all CPUs, until one fails.
inline absl::Status TryInParallel(size_t count, absl::FunctionRef<absl::Status(size_t)> work,
                                  size_t workers = UsableCpus()) {
  std::vector<absl::Status> results(count);
  std::atomic<bool> failed = false;
  const auto attempt = [&](size_t item, size_t /*worker*/) {
    if (!failed) results[item] = work(item);
    if (!results[item].ok()) failed = true;
  };
  ParallelFor(count, attempt, workers);
  for (const absl::Status& result : results) RETURN_IF_ERROR(result);
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
