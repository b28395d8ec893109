#include "userspace/profile/profile.h"

#include <array>

namespace wideprof {
namespace {

struct StackEndText {
  const char* name;
  const char* description;
};

constexpr std::array<StackEndText, kStackEndCount> kStackEndTexts = {{
    {"complete", "reached the outermost frame"},
    {"truncated", "deeper than the limit"},
    {"no_unwind_info", "code with neither unwind tables nor frame pointers"},
    {"unsupported_rule", "an unwind rule that is corrupt or can't be followed"},
    {"unreadable_stack", "stack memory that was unmapped or swapped out"},
    {"unmapped_address", "an address outside the process's known code"},
    {"unreadable_binary", "a binary that could not be opened or parsed"},
    {"stack_copy_too_short", "tables were not loaded yet, and the stack was too large to copy"},
    {"mappings_changed", "a library was replaced at the same address"},
    {"overloaded", "too many samples were waiting for their tables"},
    {"unsupported_process", "a 32-bit process"},
    {"user_memory_off", "this kernel can't safely read user memory from an interrupt"},
}};

}  // namespace

absl::string_view StackEndName(StackEnd end) {
  return kStackEndTexts[static_cast<size_t>(end)].name;
}

absl::string_view StackEndDescription(StackEnd end) {
  return kStackEndTexts[static_cast<size_t>(end)].description;
}

}  // namespace wideprof
