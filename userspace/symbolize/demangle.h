// Turns symbols into the names that programmers wrote.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace wideprof {

inline constexpr size_t kMaxFunctionNameBytes = 4096;

// Reads C++ (with parameters, without return types) and both of Rust's manglings (without hashes).
// Anything else is returned as it is, and so is a suffix such as "@plt". A name longer than
// kMaxFunctionNameBytes is cut there and ends in "...". Call it on untrusted symbols only in a job.
std::string Demangle(absl::string_view symbol);

}  // namespace wideprof
