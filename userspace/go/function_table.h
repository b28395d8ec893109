// The table that Go's runtime keeps of its functions, and that stripping leaves in place: their
// names, lines, inlined calls and frame sizes. Go 1.18 and later. For confined jobs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/elf/address_ranges.h"
#include "userspace/elf/elf_file.h"

namespace wideprof::go {

struct Function {
  uint64_t start = 0;
  uint64_t end = 0;
  absl::string_view name;
  bool is_outermost = false;
  bool moves_stack = false;  // so its frame sizes don't lead to its caller
  // Positions for FunctionTable's own use; 0 where there is none.
  uint32_t frame_sizes = 0, files = 0, lines = 0, inlined_calls = 0;
  uint32_t first_file = 0;
  std::optional<uint32_t> call_tree;
};

struct InlinedCall {
  absl::string_view function;
  uint64_t call_address = 0;  // of an instruction that has the call's own place
};

class FunctionTable {
 public:
  using Values = std::vector<AddressRange<int32_t>>;

  // Points into `file`, which must outlive it.
  static std::optional<FunctionTable> Find(const ElfFile& file);

  // Those that overlap [begin, end), in order.
  void ForEach(uint64_t begin, uint64_t end, absl::FunctionRef<void(const Function&)> visit) const;

  // One of a function's tables, such as `function.lines`. Sorted and disjoint.
  Values Read(const Function& function, uint32_t table) const;

  // Each takes a value from the table of that name.
  absl::string_view FileName(const Function& function, int32_t file) const;
  std::optional<InlinedCall> CallOf(const Function& function, int32_t inlined_call) const;

 private:
  FunctionTable() = default;
  Function FunctionAt(uint64_t index) const;
  uint64_t StartOf(uint64_t index) const;

  bool has_start_lines_ = false;  // from Go 1.20
  uint8_t instruction_bytes_ = 1;
  uint64_t count_ = 0;
  uint64_t text_ = 0;
  absl::string_view names_, unit_files_, file_names_, values_, functions_, call_trees_;
};

}  // namespace wideprof::go
