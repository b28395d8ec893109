#include "userspace/unwind/arm64_flow.h"

#include <cstring>
#include <optional>

#include "userspace/elf/symbols.h"

namespace wideprof {
namespace {

constexpr size_t kMaxFileBytes = 128 << 10;
constexpr uint32_t kFp = 29;
constexpr uint32_t kLink = 30;
constexpr uint32_t kSp = 31;

// Before an instruction. Slots count from the CFA, and are 0 while the register is not saved.
struct Frame {
  int32_t size = 0;
  int32_t link_slot = 0;
  int32_t fp_slot = 0;
};

uint32_t Bits(uint32_t word, int first, int count) { return word >> first & ((1U << count) - 1); }

int32_t SignedBits(uint32_t word, int first, int count) {
  return static_cast<int32_t>(word << (32 - first - count)) >> (32 - count);
}

void Transfer(bool is_load, uint32_t reg, int32_t slot, Frame& frame) {
  if (reg != kLink && reg != kFp) return;
  int32_t& saved = reg == kLink ? frame.link_slot : frame.fp_slot;
  if (is_load && saved == slot) saved = 0;
  if (!is_load && saved == 0) saved = slot;
}

// Applies an instruction. Returns false if the frame can't be followed past it.
bool Apply(uint32_t word, Frame& frame) {
  const bool is_on_sp = Bits(word, 5, 5) == kSp;
  const bool is_load = Bits(word, 22, 1) != 0;
  const bool is_vector = Bits(word, 26, 1) != 0;
  const bool is_whole_register = !is_vector && Bits(word, 31, 1) != 0;
  if (is_on_sp && (word & 0x3a000000) == 0x28000000) {  // ldp, stp
    const int32_t offset =
        SignedBits(word, 15, 7) * (4 << (is_vector ? Bits(word, 30, 2) : Bits(word, 31, 1)));
    const uint32_t mode = Bits(word, 23, 2);  // 1: after, 2: offset, 3: before
    const int32_t slot = -frame.size + (mode == 1 ? 0 : offset);
    if (mode % 2 == 1) frame.size -= offset;
    if (is_whole_register) {
      Transfer(is_load, Bits(word, 0, 5), slot, frame);
      Transfer(is_load, Bits(word, 10, 5), slot + 8, frame);
    }
  } else if (is_on_sp && (word & 0x3b200400) == 0x38000400) {  // ldr, str that move sp
    const int32_t offset = SignedBits(word, 12, 9);
    const int32_t slot = -frame.size + (Bits(word, 11, 1) != 0 ? offset : 0);
    frame.size -= offset;
    if (is_whole_register) Transfer(is_load, Bits(word, 0, 5), slot, frame);
  } else if (is_on_sp && (word & 0xff800000) == 0xf9000000) {  // ldr, str at an offset
    Transfer(is_load, Bits(word, 0, 5), static_cast<int32_t>(Bits(word, 10, 12) * 8) - frame.size,
             frame);
  } else if ((word & 0xbf80001f) == 0x9100001f) {  // add, sub to sp
    const auto amount = static_cast<int32_t>(Bits(word, 10, 12) << (12 * Bits(word, 22, 1)));
    frame.size += Bits(word, 30, 1) != 0 ? amount : -amount;
    if (!is_on_sp) return false;
  } else if ((word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f) {
    return false;  // sp moves by a register, or is aligned
  }
  return frame.size >= 0 && frame.size < 1 << 24;
}

bool IsCall(uint32_t word) { return word >> 26 == 0x25; }

// How many instructions away a branch within the function leads.
std::optional<int32_t> BranchDistance(uint32_t word) {
  if (word >> 26 == 0x05) return SignedBits(word, 0, 26);
  if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) return SignedBits(word, 5, 19);
  if ((word & 0x7e000000) == 0x36000000) return SignedBits(word, 5, 14);
  return std::nullopt;
}

// False for b, br, ret and brk.
bool FallsThrough(uint32_t word) {
  return word >> 26 != 0x05 && (word & 0xfe200000) != 0xd6000000 &&
         (word & 0xffe00000) != 0xd4200000;
}

wp_rule RuleOf(const Frame& frame) {
  wp_rule rule = {.cfa_offset = frame.size,
                  .return_offset = frame.link_slot,
                  .kind = WP_RULE_FRAME,
                  .flags = static_cast<uint8_t>(frame.size > 0 ? WP_BASE_LOST : 0),
                  .cfa_register = kSp};
  if (frame.link_slot == 0) {
    rule.flags |= WP_RETURN_IN_REGISTER;
    rule.other_register = kLink;
  }
  if (frame.fp_slot != 0) {
    rule.flags |= WP_FP_SAVED;
    rule.fp_offset = static_cast<int16_t>(frame.fp_slot - frame.link_slot);
  }
  return rule;
}

}  // namespace

std::vector<RuleSpan> InferArm64Rules(const ElfFile& elf) {
  const std::optional<Section> text = elf.FindSection(".text");
  if (!text || elf.bytes().size() > kMaxFileBytes) return {};
  std::vector<uint32_t> code(text->size / 4);
  std::memcpy(code.data(), elf.bytes().data() + text->offset, code.size() * 4);

  std::vector<std::optional<Frame>> frames(code.size());
  std::vector<size_t> to_visit;
  const auto reach = [&](size_t at, const Frame& frame) {
    if (at >= code.size() || frames[at]) return;
    frames[at] = frame;
    to_visit.push_back(at);
  };
  // All entries come first, so that no path runs on into a function from a call that never returns.
  const SymbolTable symbols = SymbolTable::Read(elf);
  for (size_t at = 0; at < code.size(); ++at) {
    const absl::string_view name = symbols.Find(text->address + at * 4);
    if (!name.empty() && name != symbols.Find(text->address + at * 4 - 4) &&
        name.find(".cold") == name.npos) {
      reach(at, {});
    }
    if (IsCall(code[at])) reach(at + SignedBits(code[at], 0, 26), {});
  }
  while (!to_visit.empty()) {
    const size_t at = to_visit.back();
    to_visit.pop_back();
    Frame frame = *frames[at];
    if (!Apply(code[at], frame)) continue;
    if (const auto distance = BranchDistance(code[at])) reach(at + *distance, frame);
    if (FallsThrough(code[at])) reach(at + 1, frame);
  }

  std::vector<RuleSpan> spans;
  for (size_t at = 0; at < code.size(); ++at) {
    const uint64_t address = text->address + at * 4;
    if (frames[at]) spans.push_back({address, address + 4, RuleOf(*frames[at])});
  }
  return spans;
}

}  // namespace wideprof
