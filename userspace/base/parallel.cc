#include "userspace/base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace wideprof {

size_t UsableCpus() {
  constexpr int kMost = 64;
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? std::min(CPU_COUNT(&cpus), kMost) : 1;
}

void ParallelFor(size_t count, absl::FunctionRef<void(size_t, size_t)> work, size_t workers) {
  std::atomic<size_t> next = 0;
  const auto take_items = [&](size_t worker) {
    for (size_t item = 0; (item = next++) < count;) work(item, worker);
  };
  std::vector<std::jthread> threads;
  try {
    for (size_t worker = 1; worker < std::min(workers, count); ++worker) {
      threads.emplace_back(take_items, worker);
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
  }
  take_items(0);
}

}  // namespace wideprof
