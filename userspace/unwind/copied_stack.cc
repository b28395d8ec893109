#include "userspace/unwind/copied_stack.h"

#include <cstring>

// What bpf/walk.h asks of its includer.
namespace {

struct wp_walk {
  wp_cursor cursor;
  const wideprof::CopiedStack& stack;
  wideprof::CopiedStack::RuleSource rules;
  std::vector<uint64_t>& frames;
  bool left_the_copy = false;
};

int wp_rule_for(wp_walk* walk, __u64 address, wp_rule* rule) { return walk->rules(address, *rule); }

int wp_read_stack(wp_walk* walk, __u64 address, __u64* word) {
  uint64_t value = 0;
  if (address % 8 != 0) return 0;
  if (!walk->stack.ReadWord(address, value)) {
    walk->left_the_copy = true;
    return 0;
  }
  *word = value;
  return 1;
}

__u32 wp_read_code(wp_walk* walk, __u64 address) { return walk->stack.ReadCode(address); }

int wp_emit_frame(wp_walk* walk, __u64 address, __u64 /*sp*/) {
  if (walk->frames.size() >= WP_MAX_USER_FRAMES) return 0;
  walk->frames.push_back(address);
  return 1;
}

__u64 wp_address_mask() { return wideprof::ReturnAddressMask(); }

}  // namespace

#include "bpf/walk.h"

namespace wideprof {

static_assert(WP_END_TRUNCATED == static_cast<int>(StackEnd::kTruncated) &&
              WP_END_NO_UNWIND_INFO == static_cast<int>(StackEnd::kNoUnwindInfo) &&
              WP_END_UNSUPPORTED_RULE == static_cast<int>(StackEnd::kUnsupportedRule) &&
              WP_END_UNREADABLE_STACK == static_cast<int>(StackEnd::kUnreadableStack) &&
              WP_END_UNMAPPED_ADDRESS == static_cast<int>(StackEnd::kUnmappedAddress) &&
              WP_END_UNREADABLE_BINARY == static_cast<int>(StackEnd::kUnreadableBinary) &&
              WP_END_OVERLOADED == static_cast<int>(StackEnd::kOverloaded) &&
              WP_END_UNSUPPORTED_PROCESS == static_cast<int>(StackEnd::kUnsupportedProcess) &&
              WP_END_USER_MEMORY_OFF == static_cast<int>(StackEnd::kUserMemoryOff));

void CopiedStack::AddPage(uint64_t address, absl::string_view bytes) {
  if (runs_.empty() || runs_.back().address + runs_.back().size != address) {
    runs_.push_back({address, bytes_.size(), 0});
  }
  runs_.back().size += bytes.size();
  bytes_.append(bytes.data(), bytes.size());
}

void CopiedStack::SetStart(const wp_cursor& cursor, uint32_t code) {
  cursor_ = cursor;
  code_address_ = cursor.regs[WP_REG_PC];
  code_ = code;
}

bool CopiedStack::ReadWord(uint64_t address, uint64_t& word) const {
  for (const Run& run : runs_) {
    const uint64_t offset = address - run.address;
    if (offset < run.size && run.size - offset >= sizeof word) {
      std::memcpy(&word, bytes_.data() + run.position + offset, sizeof word);
      return true;
    }
  }
  return false;
}

uint64_t CopiedStack::next_frame() const { return wp_frame_address(&cursor_); }

std::optional<StackEnd> CopiedStack::Walk(RuleSource rules, std::vector<uint64_t>& frames) {
  wp_walk walk = {cursor_, *this, rules, frames};
  int end = WP_END_NOT_YET;
  while (end == WP_END_NOT_YET) end = wp_walk_one_frame(&walk);
  cursor_ = walk.cursor;
  if (end == WP_END_NOT_LOADED) return std::nullopt;
  if (end == WP_END_UNREADABLE_STACK && walk.left_the_copy) return StackEnd::kStackCopyTooShort;
  return static_cast<StackEnd>(end);
}

uint64_t ReturnAddressMask() {
#ifdef WP_ARM64
  // xpaclri strips x30. It is a hint, so it does nothing on a CPU that signs nothing.
  register uint64_t address asm("x30") = (uint64_t{1} << 55) - 1;
  asm("hint #7" : "+r"(address));
  return address;
#else
  return UINT64_MAX;
#endif
}

}  // namespace wideprof
