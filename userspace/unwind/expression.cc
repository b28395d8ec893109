#include "userspace/unwind/expression.h"

#include <dwarf.h>

#include <array>

#include "bpf/arch.h"

namespace wideprof {
namespace {

constexpr int kNone = Formula::kNoRegister;

bool IsConstant(const Formula& value) {
  return value.base == kNone && value.index == kNone && !value.loaded;
}

Formula Constant(uint64_t value) { return {.offset = static_cast<int64_t>(value)}; }

// Arithmetic wraps, as it would on the machine.
int64_t Sum(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }

std::optional<Formula> Add(Formula a, Formula b) {
  if (IsConstant(a)) std::swap(a, b);
  if (IsConstant(b)) {
    int64_t& term = a.loaded ? a.addend : a.offset;
    term = Sum(term, b.offset);
    return a;
  }
  if (a.base == kNone) std::swap(a, b);
  if (a.loaded || b.loaded || a.index != kNone || b.base != kNone) return std::nullopt;
  return Formula{.base = a.base, .index = b.index, .offset = Sum(a.offset, b.offset)};
}

std::optional<Formula> Combine(uint8_t operation, const Formula& a, const Formula& b) {
  if (operation == DW_OP_plus) return Add(a, b);
  if (!IsConstant(b)) return std::nullopt;
  const uint64_t left = a.offset;
  const uint64_t right = b.offset;
  if (operation == DW_OP_minus) return Add(a, Constant(-right));
  if (!IsConstant(a)) {
    const bool times_eight =
        (operation == DW_OP_mul && right == 8) || (operation == DW_OP_shl && right == 3);
    if (!times_eight || a.loaded || a.index != kNone) return std::nullopt;
    return Formula{.index = a.base, .offset = static_cast<int64_t>(left * 8)};
  }
  switch (operation) {
    case DW_OP_and:
      return Constant(left & right);
    case DW_OP_mul:
      return Constant(left * right);
    case DW_OP_shl:
      return Constant(right < 64 ? left << right : 0);
    case DW_OP_ge:
      return Constant(a.offset >= b.offset ? 1 : 0);
    default:
      return std::nullopt;
  }
}

// The value that `operation` pushes, if it is one of those that pop nothing.
std::optional<Formula> ReadOperand(uint8_t operation, ByteReader& code) {
  if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) return Constant(operation - DW_OP_lit0);
  if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
    return Formula{.base = operation - DW_OP_breg0, .offset = code.ReadSigned()};
  }
  switch (operation) {
    case DW_OP_const1u:
      return Constant(code.Read<uint8_t>());
    case DW_OP_const1s:
      return Constant(code.Read<int8_t>());
    case DW_OP_const2u:
      return Constant(code.Read<uint16_t>());
    case DW_OP_const2s:
      return Constant(code.Read<int16_t>());
    case DW_OP_const4u:
      return Constant(code.Read<uint32_t>());
    case DW_OP_const4s:
      return Constant(code.Read<int32_t>());
    case DW_OP_constu:
      return Constant(code.ReadUnsigned());
    case DW_OP_consts:
      return Constant(code.ReadSigned());
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Formula> ReduceExpression(ByteReader expression, uint64_t pc, bool& used_pc) {
  constexpr size_t kMaxExpressionBytes = 64;
  if (expression.size() > kMaxExpressionBytes) return std::nullopt;
  std::array<Formula, 8> stack;
  size_t depth = 0;
  while (!expression.empty()) {
    const auto operation = expression.Read<uint8_t>();
    std::optional<Formula> result = ReadOperand(operation, expression);
    if (result) {
      if (result->base == WP_REG_PC) {
        used_pc = true;
        result = Constant(pc + result->offset);
      }
    } else if (operation == DW_OP_deref && depth >= 1 && !stack[depth - 1].loaded) {
      result = stack[--depth];
      result->loaded = true;
    } else if (operation == DW_OP_plus_uconst && depth >= 1) {
      result = Add(stack[--depth], Constant(expression.ReadUnsigned()));
    } else if (depth >= 2) {
      depth -= 2;
      result = Combine(operation, stack[depth], stack[depth + 1]);
    }
    if (!result || depth == stack.size()) return std::nullopt;
    stack[depth++] = *result;
  }
  if (!expression.ok() || depth == 0) return std::nullopt;
  return stack[depth - 1];
}

}  // namespace wideprof
