// Takes every privilege from a process that is about to parse untrusted bytes.
#pragma once

#include <cstdint>

namespace wideprof {

// Compiles the system call filter, so that children forked later need not each do it.
void PrepareConfinement();

// Drops to the "nobody" ids if root, clears all capabilities, caps the heap, and allows only the
// system calls that compute on descriptors already open. Returns false if any step failed.
[[nodiscard]] bool ConfineThisProcess(uint64_t max_heap_bytes);

}  // namespace wideprof
