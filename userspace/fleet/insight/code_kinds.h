// Tells the code that many applications share, by the names of its functions and files.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "userspace/profile/profile.h"

namespace wideprof::fleet {

enum class CodeKind : uint8_t {
  // These four call no code of the application's, so whatever they call is theirs.
  kAllocation,
  kMemmove,
  kHashing,
  kCompression,
  kSerialization,
  kRpc,
  kKernel,
  kUnnamed,
  kOther,
};
inline constexpr std::array<const char*, 9> kCodeKindNames = {
    "allocation", "memmove", "hashing", "compression", "serialization",
    "rpc",        "kernel",  "unnamed", "other"};

CodeKind KindOfCode(absl::string_view function, const Binary& binary);

// The kernel, allocators, locks and standard libraries, which never say whose lock or memory it is.
bool IsPlumbing(absl::string_view function, const Binary& binary);

// Whether it is "[libfoo.so+0x1234]" or "[libfoo.so]", in that binary.
bool IsUnnamed(absl::string_view function, absl::string_view binary);
// One name for all of a binary's unnamed functions, whose offsets mean nothing in another build.
std::string NameOfUnnamed(absl::string_view binary);

}  // namespace wideprof::fleet
