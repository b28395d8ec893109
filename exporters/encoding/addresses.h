// pprof and OTLP want addresses in mappings, which a profile does not keep. These are the addresses
// as linked: other symbolizers understand them, and they say nothing of where code was loaded.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Kernel frames are placed from here up, which is how readers tell them from the others.
inline constexpr uint64_t kKernelStart = 0xffff800000000000;

struct Addresses {
  struct Mapping {
    BinaryId binary = 0;
    uint64_t start = 0;
    uint64_t limit = 0;
    uint64_t file_offset = 0;
  };
  struct Place {
    uint32_t mapping = 0;  // its index, plus one
    uint64_t address = 0;
  };
  std::vector<Mapping> mappings;  // a program's first
  std::vector<Place> places;      // one for each of the frames
};

Addresses PlaceFrames(const Profile& profile, absl::Span<const FrameId> frames);

}  // namespace wideprof
