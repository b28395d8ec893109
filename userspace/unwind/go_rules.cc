#include "userspace/unwind/go_rules.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace wideprof {
namespace {

#ifdef WP_X86_64

wp_rule RuleOfFrame(int32_t bytes) {
  return {.cfa_offset = bytes + 8,
          .return_offset = -8,
          .fp_offset = static_cast<int16_t>(bytes == 0 ? 0 : -8),
          .kind = WP_RULE_FRAME,
          .flags = static_cast<uint8_t>(WP_BASE_LOST | (bytes == 0 ? 0 : WP_FP_SAVED)),
          .cfa_register = WP_REG_SP};
}

// Before Go 1.21: mov %rbp, N(%rsp)
size_t BytesThatSaveFramePointer(absl::string_view code) {
  if (absl::StartsWith(code, "\x48\x89\x6c\x24")) return 5;
  return absl::StartsWith(code, "\x48\x89\xac\x24") ? 8 : 0;
}

#else

// The link register is at the bottom of the frame, and the frame pointer just below it.
wp_rule RuleOfFrame(int32_t bytes) {
  return {.cfa_offset = bytes,
          .return_offset = -bytes,
          .fp_offset = static_cast<int16_t>(bytes == 0 ? 0 : -8),
          .kind = WP_RULE_FRAME,
          .flags = static_cast<uint8_t>(WP_BASE_LOST |
                                        (bytes == 0 ? WP_RETURN_IN_REGISTER : WP_FP_SAVED)),
          .cfa_register = WP_REG_SP,
          .other_register = WP_REG_LINK};
}

// stur x29, [sp, #-8]
size_t BytesThatSaveFramePointer(absl::string_view code) {
  return absl::StartsWith(code, "\xfd\x83\x1f\xf8") ? 4 : 0;
}

#endif

}  // namespace

void AddGoRules(const go::FunctionTable& table, absl::string_view code, uint64_t address,
                std::vector<RuleSpan>& spans) {
  const auto add = [&](uint64_t begin, uint64_t end, const wp_rule& rule) {
    begin = std::max(begin, address);
    end = std::min(end, address + code.size());
    if (begin < end) spans.push_back({begin, end, rule});
  };
  table.ForEach(address, address + code.size(), [&](const go::Function& function) {
    // The signal handler counts as outermost only to Go. With no rule, the frame pointer is used.
    if (function.is_outermost && function.name != "runtime.sigtramp") {
      return add(function.start, function.end, {.kind = WP_RULE_OUTERMOST});
    }
    if (function.moves_stack || function.is_outermost) return;
    for (const auto& [start, end, bytes] : table.Read(function, function.frame_sizes)) {
      if (bytes < 0 || bytes > INT32_MAX - 8) continue;
      const wp_rule rule = RuleOfFrame(bytes);
      wp_rule unsaved = rule;
      unsaved.flags &= ~WP_FP_SAVED;
      const absl::string_view next = absl::ClippedSubstr(code, start - address);
      const uint64_t saved_at = std::min(end, start + BytesThatSaveFramePointer(next));
      add(start, saved_at, unsaved);
      add(saved_at, end, rule);
    }
  });
  std::ranges::stable_sort(spans, {}, &RuleSpan::begin);
  const auto overlap = [](const RuleSpan& kept, const RuleSpan& next) {
    return next.begin < kept.end;
  };
  spans.erase(std::unique(spans.begin(), spans.end(), overlap), spans.end());
}

}  // namespace wideprof
