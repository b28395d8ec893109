// Function names from a binary's .symtab and .dynsym.
#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/elf/address_ranges.h"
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

  // Every range that Find knows, in order of address, and then the stubs likewise.
  using Visit = absl::FunctionRef<void(uint64_t start, uint64_t end, absl::string_view name)>;
  void ForEach(Visit visit) const;

 private:
  using Range = AddressRange<const char*>;

  SymbolTable() = default;
  void AddPltStubs(const ElfFile& file);

  std::vector<Range> ranges_;  // sorted and disjoint
  std::vector<Range> stubs_;   // likewise
  std::list<std::string> stub_names_;
};

// Every name of every function, aliases included, in no order.
void ForEachFunctionName(const ElfFile& file, SymbolTable::Visit visit);

}  // namespace wideprof
