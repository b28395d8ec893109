#include "userspace/unwind/frame_program.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "userspace/unwind/expression.h"

namespace wideprof {
namespace {

constexpr wp_rule kUnsupported = {.kind = WP_RULE_UNSUPPORTED};

// Where the caller's value of a register is.
struct Place {
  enum Kind : uint8_t { kSame, kUndefined, kAtCfa, kAtFp, kInRegister, kElsewhere };
  Kind kind = kSame;
  int64_t number = 0;  // an offset, or a register
};

// A row of DWARF's table, with only the registers that a walk needs.
struct Row {
  uint64_t cfa_register = WP_REG_COUNT;
  int64_t cfa_offset = 0;
  ByteReader cfa_expression;  // overrides both unless empty
  Place return_address, fp, base, sp;
};

template <typename Field>
bool Store(int64_t value, Field& field) {
  field = static_cast<Field>(value);
  return std::in_range<Field>(value);
}

bool SetCfa(const Formula& cfa, wp_rule& rule) {
  if (cfa.loaded) rule.flags |= WP_CFA_LOADED;
  if (cfa.index != Formula::kNoRegister) {
    rule.flags |= WP_CFA_INDEXED;
    rule.other_register = cfa.index;
  }
  return Store(cfa.base, rule.cfa_register) && cfa.base < WP_REG_PC &&
         Store(cfa.offset, rule.cfa_offset) && Store(cfa.addend, rule.cfa_addend);
}

bool SetReturnAddress(const Place& place, uint64_t own_register, wp_rule& rule) {
  if (place.kind == Place::kAtCfa) return Store(place.number, rule.return_offset);
  if (place.kind != Place::kSame && place.kind != Place::kInRegister) return false;
  const uint64_t holder = place.kind == Place::kSame ? own_register : place.number;
  rule.flags |= WP_RETURN_IN_REGISTER;
  rule.other_register = holder;
  return holder < WP_REG_PC && (rule.flags & WP_CFA_INDEXED) == 0;
}

void SetSavedRegisters(const Row& row, wp_rule& rule) {
  int16_t offset = 0;
  if (row.fp.kind == Place::kAtCfa && std::in_range<int32_t>(row.fp.number) &&
      Store(row.fp.number - rule.return_offset, offset)) {
    rule.flags |= WP_FP_SAVED;
    rule.fp_offset = offset;
  } else if (row.fp.kind == Place::kAtFp && Store(row.fp.number, offset)) {
    rule.flags |= WP_FP_SAVED_AT_FP;
    rule.fp_offset = offset;
  } else if (row.fp.kind != Place::kSame) {
    rule.flags |= WP_FP_LOST;
  }
  if (int8_t slot = 0; row.base.kind == Place::kAtCfa && row.base.number % 8 == 0 &&
                       Store(row.base.number / 8, slot)) {
    rule.flags |= WP_BASE_SAVED;
    rule.base_slot = slot;
  } else if (row.base.kind != Place::kSame) {
    rule.flags |= WP_BASE_LOST;
  }
}

class FrameProgram {
 public:
  FrameProgram(const FunctionEntry& function, uint64_t begin, uint64_t end,
               std::vector<RuleSpan>& spans)
      : common_(function.common),
        location_(function.begin),
        begin_(std::max(begin, function.begin)),
        end_(std::min(end, function.end)),
        spans_(spans) {}

  void Run(ByteReader instructions) {
    if (common_.is_signal_frame) return Emit(begin_, end_, {.kind = WP_RULE_SIGNAL});
    bool ok = Execute(common_.instructions);
    initial_ = row_;
    ok = ok && Execute(instructions);
    if (ok) return AdvanceTo(end_);
    Emit(std::max(location_, begin_), end_, kUnsupported);
  }

 private:
  void Emit(uint64_t begin, uint64_t end, const wp_rule& rule) {
    if (begin < end) spans_.push_back({begin, end, rule});
  }

  wp_rule RuleAt(uint64_t pc, bool& used_pc) const {
    if (row_.return_address.kind == Place::kUndefined) return {.kind = WP_RULE_OUTERMOST};
    std::optional<Formula> cfa =
        Formula{.base = static_cast<int>(std::min<uint64_t>(row_.cfa_register, WP_REG_COUNT)),
                .offset = row_.cfa_offset};
    if (!row_.cfa_expression.empty()) cfa = ReduceExpression(row_.cfa_expression, pc, used_pc);
    wp_rule rule = {.kind = WP_RULE_FRAME};
    // A rule for the stack pointer means that it is not the CFA, as in longjmp.
    if (!cfa || row_.sp.kind != Place::kSame || !SetCfa(*cfa, rule) ||
        !SetReturnAddress(row_.return_address, common_.return_register, rule)) {
      return kUnsupported;
    }
    SetSavedRegisters(row_, rule);
    return rule;
  }

  // For a rule that depends on the pc. Only a PLT has one, and its stubs repeat every 16 bytes.
  void EmitStubs(uint64_t begin, uint64_t end) {
    constexpr uint64_t kStubBytes = 16;
    std::array<wp_rule, kStubBytes> rules;
    std::array<bool, kStubBytes> is_new{};
    bool used_pc = false;
    for (uint64_t i = 0; i < kStubBytes; ++i) {
      rules[i] = RuleAt(begin + i, used_pc);
      if (!IsSame(rules[i], RuleAt(begin + kStubBytes + i, used_pc))) {
        return Emit(begin, end, kUnsupported);
      }
      is_new[i] = i == 0 || !IsSame(rules[i], rules[i - 1]);
    }
    for (uint64_t pc = begin; pc < end; ++pc) {
      const uint64_t i = (pc - begin) % kStubBytes;
      if (is_new[i]) Emit(pc, pc + 1, rules[i]);
      spans_.back().end = pc + 1;
    }
  }

  // The current row holds up to `next`.
  void AdvanceTo(uint64_t next) {
    const uint64_t end = std::min(next, end_);
    if (const uint64_t begin = std::max(location_, begin_); begin < end) {
      bool used_pc = false;
      const wp_rule rule = RuleAt(begin, used_pc);
      used_pc ? EmitStubs(begin, end) : Emit(begin, end, rule);
    }
    location_ = std::max(location_, next);
  }

  void AdvanceBy(uint64_t delta) { AdvanceTo(location_ + delta * common_.code_alignment); }

  int64_t Scaled(uint64_t factor) const {
    return static_cast<int64_t>(factor * common_.data_alignment);
  }

  Place* PlaceOf(Row& row, uint64_t reg) {
    if (reg == common_.return_register) return &row.return_address;
    if (reg == WP_REG_FP) return &row.fp;
    if (reg == WP_REG_BASE) return &row.base;
    return reg == WP_REG_SP ? &row.sp : &ignored_;
  }

  void Restore(uint64_t reg) { *PlaceOf(row_, reg) = *PlaceOf(initial_, reg); }

  static Place PlaceOfExpression(ByteReader expression) {
    bool used_pc = false;
    const std::optional<Formula> address = ReduceExpression(expression, 0, used_pc);
    if (address && !used_pc && address->base == WP_REG_FP &&
        address->index == Formula::kNoRegister && !address->loaded) {
      return {Place::kAtFp, address->offset};
    }
    return {Place::kElsewhere};
  }

  // Reads the rest of an instruction whose first operand was a register.
  std::optional<Place> ReadPlace(uint8_t operation, ByteReader& code) const {
    switch (operation) {
      case DW_CFA_offset_extended:
        return Place{Place::kAtCfa, Scaled(code.ReadUnsigned())};
      case DW_CFA_offset_extended_sf:
        return Place{Place::kAtCfa, Scaled(code.ReadSigned())};
      case DW_CFA_GNU_negative_offset_extended:
        return Place{Place::kAtCfa, Scaled(-code.ReadUnsigned())};
      case DW_CFA_undefined:
        return Place{Place::kUndefined};
      case DW_CFA_same_value:
        return Place{Place::kSame};
      case DW_CFA_register:
        return Place{Place::kInRegister, static_cast<int64_t>(code.ReadUnsigned())};
      case DW_CFA_expression:
        return PlaceOfExpression(code.Take(code.ReadUnsigned()));
      case DW_CFA_val_expression:
        code.Take(code.ReadUnsigned());
        return Place{Place::kElsewhere};
      case DW_CFA_val_offset:
      case DW_CFA_val_offset_sf:
        code.ReadUnsigned();
        return Place{Place::kElsewhere};
      default:
        return std::nullopt;
    }
  }

  void SetCfaRegister(uint64_t reg) {
    row_.cfa_register = reg;
    row_.cfa_expression = {};
  }

  bool ExecuteExtended(uint8_t operation, ByteReader& code) {
    constexpr size_t kMaxRememberedRows = 64;
    switch (operation) {
      case DW_CFA_nop:
      case DW_CFA_AARCH64_negate_ra_state:  // the walk strips every return address
        break;
      case DW_CFA_GNU_args_size:
        code.ReadUnsigned();
        break;
      case DW_CFA_set_loc:
        AdvanceTo(ReadEncodedPointer(code, common_.pointer_encoding));
        break;
      case DW_CFA_advance_loc1:
        AdvanceBy(code.Read<uint8_t>());
        break;
      case DW_CFA_advance_loc2:
        AdvanceBy(code.Read<uint16_t>());
        break;
      case DW_CFA_advance_loc4:
        AdvanceBy(code.Read<uint32_t>());
        break;
      case DW_CFA_def_cfa:
        SetCfaRegister(code.ReadUnsigned());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset:
        row_.cfa_offset = static_cast<int64_t>(code.ReadUnsigned());
        break;
      case DW_CFA_def_cfa_sf:
        SetCfaRegister(code.ReadUnsigned());
        [[fallthrough]];
      case DW_CFA_def_cfa_offset_sf:
        row_.cfa_offset = Scaled(code.ReadSigned());
        break;
      case DW_CFA_def_cfa_register:
        SetCfaRegister(code.ReadUnsigned());
        break;
      case DW_CFA_def_cfa_expression:
        row_.cfa_expression = code.Take(code.ReadUnsigned());
        return !row_.cfa_expression.empty();
      case DW_CFA_remember_state:
        remembered_.push_back(row_);
        return remembered_.size() <= kMaxRememberedRows;
      case DW_CFA_restore_state:
        if (remembered_.empty()) return false;
        row_ = remembered_.back();
        remembered_.pop_back();
        break;
      case DW_CFA_restore_extended:
        Restore(code.ReadUnsigned());
        break;
      default: {
        Place* target = PlaceOf(row_, code.ReadUnsigned());
        const std::optional<Place> place = ReadPlace(operation, code);
        if (!place) return false;
        *target = *place;
      }
    }
    return true;
  }

  bool Execute(ByteReader code) {
    while (!code.empty() && location_ < end_) {
      const auto operation = code.Read<uint8_t>();
      const uint8_t operand = operation & 0x3f;
      switch (operation & 0xc0) {
        case DW_CFA_advance_loc:
          AdvanceBy(operand);
          break;
        case DW_CFA_offset:
          *PlaceOf(row_, operand) = {Place::kAtCfa, Scaled(code.ReadUnsigned())};
          break;
        case DW_CFA_restore:
          Restore(operand);
          break;
        default:
          if (!ExecuteExtended(operation, code)) return false;
      }
    }
    return code.ok();
  }

  const CommonEntry& common_;
  uint64_t location_;
  const uint64_t begin_;
  const uint64_t end_;
  std::vector<RuleSpan>& spans_;
  Row row_;
  Row initial_;
  Place ignored_;
  absl::InlinedVector<Row, 2> remembered_;
};

}  // namespace

void AppendFunctionRules(const FunctionEntry& function, uint64_t begin, uint64_t end,
                         std::vector<RuleSpan>& spans) {
  FrameProgram(function, begin, end, spans).Run(function.instructions);
}

}  // namespace wideprof
