// Spreads a loop over the CPUs.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace wideprof {

// Those that this process may run on, up to 64.
size_t UsableCpus();

// Calls `work` for each item below `count`, started in order, on up to `workers` threads, of which
// this is one. No two calls with the same `worker` overlap.
void ParallelFor(size_t count, absl::FunctionRef<void(size_t item, size_t worker)> work,
                 size_t workers = UsableCpus());

}  // namespace wideprof
