// Takes every privilege from a process that is about to parse untrusted bytes.
#pragma once

#include <cstdint>

namespace wideprof {

// What a job is for, which decides the system calls that it keeps and whose slots it takes.
enum class JobKind { kFiles, kConnection, kThreads };
inline constexpr int kJobKinds = 3;

// Compiles the system call filters, so that children forked later need not each do it.
void PrepareConfinement();

// Drops to the "nobody" ids if root, clears all capabilities, caps the heap, and allows only the
// system calls that compute on descriptors already open. A connection may also wait on its sockets,
// and set its alarm; kThreads may start threads. Returns false if any step failed.
[[nodiscard]] bool ConfineThisProcess(uint64_t max_heap_bytes, JobKind kind = JobKind::kFiles);

// The same but for the system calls, for a process that has a filter of its own.
[[nodiscard]] bool GiveUpPrivileges(uint64_t max_heap_bytes);

}  // namespace wideprof
