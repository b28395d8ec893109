// Rules for Go's functions, which have no .eh_frame. Frame pointers alone would lose the caller of
// every function that has no frame.
#pragma once

#include <cstdint>
#include <vector>

#include "userspace/go/function_table.h"
#include "userspace/unwind/frame_program.h"

namespace wideprof {

// Adds to `spans` for `code`, which lies at `address`. They stay in order and without overlap.
void AddGoRules(const go::FunctionTable& table, absl::string_view code, uint64_t address,
                std::vector<RuleSpan>& spans);

}  // namespace wideprof
