// Where functions begin, from the search table in .eh_frame_hdr, which stripping leaves in place.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "userspace/elf/elf_file.h"

namespace wideprof {

class FunctionStarts {
 public:
  // Knows none if `file` has no such table. It points into `file`, which must outlive it.
  explicit FunctionStarts(const ElfFile& file);

  // The first start above `address`.
  std::optional<uint64_t> After(uint64_t address) const;

  // In order of address, unless the table is corrupt.
  void ForEach(absl::FunctionRef<void(uint64_t start, uint64_t end)> visit) const;

 private:
  uint64_t StartOf(size_t index) const;
  size_t CountUpTo(uint64_t address) const;

  const ElfFile& file_;
  uint64_t base_ = 0;
  const char* entries_ = nullptr;
  size_t count_ = 0;
};

}  // namespace wideprof
