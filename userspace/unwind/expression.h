// Reduces a DWARF expression to a formula that a wp_rule can hold, so that none runs per sample.
#pragma once

#include <cstdint>
#include <optional>

#include "userspace/base/byte_reader.h"

namespace wideprof {

// base + 8 * index + offset; if `loaded`, the word at that address, plus `addend`.
struct Formula {
  static constexpr int kNoRegister = -1;
  int base = kNoRegister;
  int index = kNoRegister;
  int64_t offset = 0;
  bool loaded = false;
  int64_t addend = 0;
};

// The expression's value when the program counter is `pc`; nothing if it has no such form.
// Sets `used_pc` if the result holds for that one address only, as in a PLT.
std::optional<Formula> ReduceExpression(ByteReader expression, uint64_t pc, bool& used_pc);

}  // namespace wideprof
