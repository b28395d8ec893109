// For tables of many megabytes, whose page faults would cost more than filling them.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace wideprof {

// Reserves room, and asks the kernel to back it with huge pages as it is touched.
template <typename VectorOrString>
void ReserveInHugePages(VectorOrString& table, size_t count) {
  constexpr uintptr_t kHugePage = 2 << 20;
  table.reserve(count);
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(table.data()) + kHugePage) & -kHugePage;
  const uintptr_t end = reinterpret_cast<uintptr_t>(table.data() + count) & -kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace wideprof
