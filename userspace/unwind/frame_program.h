// Runs a function's call frame instructions, once, and gives the rule for each stretch of its code.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include "bpf/abi.h"
#include "userspace/unwind/eh_frame.h"

namespace wideprof {

inline bool IsSame(const wp_rule& a, const wp_rule& b) {
  return std::memcmp(&a, &b, sizeof a) == 0;
}

// The rule for the addresses [begin, end).
struct RuleSpan {
  uint64_t begin = 0;
  uint64_t end = 0;
  wp_rule rule{};
};

// Appends spans, in order, that cover the part of `function` within [begin, end). What is corrupt,
// or beyond a wp_rule, gets WP_RULE_UNSUPPORTED.
void AppendFunctionRules(const FunctionEntry& function, uint64_t begin, uint64_t end,
                         std::vector<RuleSpan>& spans);

}  // namespace wideprof
