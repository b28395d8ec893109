// Makes a window smaller without biasing its totals.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/profile/profile.h"

namespace wideprof {

// At this level a window holds one sample in eight, and is thinned no further.
inline constexpr uint32_t kMaxThinning = 3;

// Takes a window from one level to a higher one, and returns its dump. Each step keeps a sample
// with a chance of one half, and doubles its weight.
std::string ThinWindow(Profile window, uint32_t from_level, uint32_t to_level, uint64_t seed);

// "thinned to one sample in 4, ...". A thinned window's notices include it.
std::string ThinningNotice(uint32_t level);

}  // namespace wideprof
