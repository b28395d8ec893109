// Goes on with a walk in user space, on a copy of the stack, with the kernel's own code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "bpf/abi.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// What BPF sent for a walk that it could not finish. These bytes go no further than the sampler.
class CopiedStack {
 public:
  // Pages come first, and then where to go on from.
  void AddPage(uint64_t address, absl::string_view bytes);
  void SetStart(const wp_cursor& cursor, uint32_t code);
  size_t size_bytes() const { return bytes_.capacity(); }

  // Returns WP_END_NOT_YET with the rule, WP_END_NOT_LOADED or WP_END_UNMAPPED_ADDRESS.
  using RuleSource = absl::FunctionRef<wp_stack_end(uint64_t address, wp_rule& rule)>;

  // Appends to `frames` (leaf first, WP_MAX_USER_FRAMES at most) and returns why the stack ends.
  // Returns nothing at a rule that is not loaded, and can be called again when it is.
  std::optional<StackEnd> Walk(RuleSource rules, std::vector<uint64_t>& frames);

  // The frame that the walk has stopped at.
  uint64_t next_frame() const;

  bool ReadWord(uint64_t address, uint64_t& word) const;
  uint32_t ReadCode(uint64_t address) const { return address == code_address_ ? code_ : 0; }

 private:
  struct Run {
    uint64_t address;
    size_t position;  // in bytes_
    size_t size;
  };

  std::string bytes_;
  std::vector<Run> runs_;
  wp_cursor cursor_{};
  uint64_t code_address_ = 0;
  uint32_t code_ = 0;
};

// Clears the pointer authentication code of a return address.
uint64_t ReturnAddressMask();

}  // namespace wideprof
