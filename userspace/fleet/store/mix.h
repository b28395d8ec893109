// A hash of a sequence of numbers that can be continued, so a stack's follows from its caller's.
#pragma once

#include <cstdint>

namespace wideprof::fleet {

inline uint64_t Mix(uint64_t hash, uint64_t next) {
  hash = (hash ^ next) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
  return hash ^ hash >> 29;
}

}  // namespace wideprof::fleet
