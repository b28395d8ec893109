// An invented program: a call graph to draw stacks from, and a real ELF file that names them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof::fleet {

// SplitMix64, whose numbers are the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  uint32_t Below(uint32_t limit) { return (Next() >> 32) * limit >> 32; }
  // Small numbers far more often.
  uint32_t Skewed(uint32_t limit) { return Below(Below(Below(limit) + 1) + 1); }
  bool Percent(uint32_t chance) { return Below(100) < chance; }

 private:
  uint64_t state_;
};

inline constexpr uint32_t kLinesPerFunction = 16;
inline constexpr uint32_t kBytesPerLine = 16;
inline constexpr uint32_t kBytesPerFunction = kLinesPerFunction * kBytesPerLine;

struct Program {
  struct Call {
    bool leaves_program;  // for the library, or from there for the kernel
    uint32_t function;
    uint32_t line;
  };
  struct Function {
    std::string name;
    uint32_t self_percent = 0;
    std::vector<Call> calls;  // each is taken a third as often as the one before
  };
  struct Shape {
    std::string prefix;                // of the functions' names
    std::vector<std::string> entries;  // the functions that it is entered by
    uint32_t layers;
    uint32_t width;
    uint32_t plumbing;         // how many layers have next to no branches
    uint32_t outside_entries;  // those of the program that it calls
    uint32_t outside_percent;  // of the calls
    uint32_t branching = 35;   // the percentage of functions with several callees
  };

  static Program Invent(const Shape& shape, uint64_t seed);

  // Assembles and links it, with lines and inlined calls. `padding` moves all of its code.
  absl::Status Build(const std::string& path, uint32_t padding);

  uint64_t OffsetOf(uint32_t function, uint32_t byte) const {
    return first_offset + function * kBytesPerFunction + byte;
  }

  std::vector<Function> functions;
  Binary binary;
  uint64_t first_offset = 0;
};

}  // namespace wideprof::fleet
