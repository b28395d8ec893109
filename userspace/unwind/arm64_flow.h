// Works out unwind rules for a small arm64 binary from its instructions. The kernel's vDSO has no
// tables there, and frame pointers are not enough: a leaf function keeps no frame record.
#pragma once

#include <vector>

#include "userspace/elf/elf_file.h"
#include "userspace/unwind/frame_program.h"

namespace wideprof {

// A span, in order, for each instruction that can be reached from a symbol or a call by a path on
// which every change to the stack pointer is a constant. None for a file over 128 KiB.
std::vector<RuleSpan> InferArm64Rules(const ElfFile& elf);

}  // namespace wideprof
