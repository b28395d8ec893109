// Function names from a binary's .symtab and .dynsym.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "userspace/elf/elf_file.h"

namespace wideprof {

class SymbolTable {
 public:
  // Skips whatever is corrupt. The table points into `file`, which must outlive it.
  static SymbolTable Read(const ElfFile& file);

  SymbolTable(SymbolTable&&) noexcept = default;
  SymbolTable& operator=(SymbolTable&&) noexcept = default;

  // The mangled name of the function that holds `address`, without its version; "NAME@plt" in a PLT
  // stub. Empty if no symbol covers it: a stripped function never takes its neighbour's name.
  // A symbol with no size, as in assembly, reaches to the next one in its section.
  absl::string_view Find(uint64_t address) const;

 private:
  struct Range {
    uint64_t start;
    uint64_t end;
    const char* name;
  };

  SymbolTable() = default;
  // Fills ranges_ from `nested`, which is sorted by start. The innermost one wins.
  void Flatten(const std::vector<Range>& nested);
  void AddPltStubs(const ElfFile& file);

  std::vector<Range> ranges_;  // sorted and disjoint
  std::vector<Range> stubs_;   // likewise
  std::list<std::string> stub_names_;
};

}  // namespace wideprof
