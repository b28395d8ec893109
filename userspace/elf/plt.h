// Finds the stubs through which a binary calls into other libraries. They have no symbols.
#pragma once

#include <cstdint>
#include <vector>

#include "userspace/elf/elf_file.h"

namespace wideprof {

struct PltStub {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t slot = 0;  // the address of the GOT entry that it jumps through
};

// Decodes the stubs' own instructions, since their order and size differ between linkers.
std::vector<PltStub> FindPltStubs(const ElfFile& file);

}  // namespace wideprof
