// Where a binary's code lies: what turns a frame's file offset into the address that symbols use.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wideprof {

// Linkers make one, and post-link optimizers a few.
inline constexpr size_t kMaxCodeSegments = 16;

struct CodeSegment {
  uint64_t offset = 0;
  uint64_t address = 0;  // as linked, not as loaded
  uint64_t size = 0;
  bool operator==(const CodeSegment&) const = default;
};

}  // namespace wideprof
