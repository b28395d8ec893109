// The functions of a unit, the calls inlined into them, and their names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/dwarf/unit.h"
#include "userspace/elf/address_ranges.h"

namespace wideprof::dwarf {

inline constexpr uint32_t kNoScope = UINT32_MAX;

// A function's own code, or one inlined call.
struct Scope {
  EntryPlace function;
  uint32_t caller = kNoScope;  // always an earlier scope
  uint32_t call_file = 0;      // in the unit's line table
  uint32_t call_line = 0;
};

struct UnitScopes {
  std::vector<Scope> scopes;
  std::vector<AddressRange<uint32_t>> ranges;  // of scopes, in the scopes' order
  // For functions with no mangled name, and what encloses them: (entry, its parent), in order.
  std::vector<std::pair<uint64_t, uint64_t>> parents;
};

// Leaves out functions for whose address `is_code` is false: the linker dropped those.
UnitScopes ReadScopes(const Unit& unit, absl::FunctionRef<bool(uint64_t)> is_code);

// The mangled name, or else the plain one with its namespaces and classes, which is built in
// `scratch`. Empty if it has neither.
absl::string_view FunctionName(EntryPlace function,
                               absl::FunctionRef<const UnitScopes*(const Unit*)> scopes_of,
                               std::string& scratch);

}  // namespace wideprof::dwarf
