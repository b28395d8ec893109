// Rules for the code that linkers, C libraries and the kernel ship without unwind tables: PLT
// stubs, signal trampolines, entry points and the middle of clone. It is recognized by its place
// or its bytes, so this, arm64_flow.h and bpf/arch.h hold all that the unwinder knows of an
// architecture.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"
#include "userspace/elf/elf_file.h"
#include "userspace/unwind/frame_program.h"

namespace wideprof {

// The ELF machine whose code this build unwinds.
uint16_t NativeElfMachine();

class KnownCode {
 public:
  // Known code is shorter than this. A caller that passes this much more on either side of what it
  // wants gets the right rules up to its edges.
  static constexpr uint64_t kMarginBytes = 256;

  explicit KnownCode(const ElfFile& elf);

  // `spans` has the tables' rules for `code`, which lies at `address`. Returns them with the
  // additions, still in order and without overlap.
  std::vector<RuleSpan> Complete(const std::vector<RuleSpan>& spans, absl::string_view code,
                                 uint64_t address) const;

 private:
  struct Section {
    uint64_t begin;
    uint64_t end;
    bool has_stubs;  // else it is one function
  };

  void FillGap(absl::string_view gap, uint64_t address, bool function_follows,
               std::vector<RuleSpan>& spans) const;

  uint64_t entry_;
  std::vector<RuleSpan> inferred_;
  std::vector<Section> sections_;
};

}  // namespace wideprof
