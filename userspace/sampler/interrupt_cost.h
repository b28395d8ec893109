// What one firing of a timer costs before any of our code runs. In a virtual machine it is often
// more than all the rest, and no CPU accounting shows it.
#pragma once

#include <cstdint>

namespace wideprof {

// Spins for about 10 ms under a timer of its own, and takes the median time that each firing stole.
int64_t MeasureInterruptCostNs();

}  // namespace wideprof
