#include "userspace/symbolize/demangle.h"

#define HAVE_DECL_BASENAME 1  // or libiberty declares its own, which clashes with glibc's
#include <libiberty/demangle.h>

#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

// libiberty refuses C++ symbols over 1 KiB to protect small stacks. Templates often exceed that,
// and an ordinary stack has room for this many.
constexpr size_t kMaxCppSymbolBytes = 8 << 10;

// A symbol can expand exponentially, and throwing is the only way to stop libiberty.
struct TooLong {};

void Append(const char* text, size_t size, void* opaque) {
  std::string& name = *static_cast<std::string*>(opaque);
  name.append(text, size);
  if (name.size() > kMaxFunctionNameBytes) throw TooLong();
}

std::string DemangleWhole(const std::string& symbol) {
  std::string name;
  try {
    // Rust first: its older mangling is also valid C++.
    if (rust_demangle_callback(symbol.c_str(), 0, Append, &name) != 0) return name;
    name.clear();
    const int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP |
                        (symbol.size() <= kMaxCppSymbolBytes ? DMGL_NO_RECURSE_LIMIT : 0);
    if (cplus_demangle_v3_callback(symbol.c_str(), options, Append, &name) != 0) return name;
  } catch (const TooLong&) {
    return name;
  }
  return symbol;
}

}  // namespace

std::string Demangle(absl::string_view symbol) {
  const absl::string_view mangled = symbol.substr(0, symbol.find('@'));
  std::string name =
      absl::StrCat(DemangleWhole(std::string(mangled)), symbol.substr(mangled.size()));
  if (name.size() > kMaxFunctionNameBytes) name.replace(kMaxFunctionNameBytes, name.size(), "...");
  return name;
}

}  // namespace wideprof
