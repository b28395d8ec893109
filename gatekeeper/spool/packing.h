// Carries values to and from a job. Both are the same program, so a plain value is its bytes.
//
//   const std::string bytes = Pack(number, text, list);
//   if (!Unpack(bytes, number, text, list)) ...
#pragma once

#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "userspace/base/job_pool.h"

namespace wideprof {
namespace packing {

template <typename T>
concept Plain = std::is_trivially_copyable_v<T>;
using TextMap = std::map<std::string, std::string>;

template <typename T>
void Put(std::string& out, const T& value) {
  if constexpr (Plain<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else {
    Put(out, value.size());
    if constexpr (std::is_same_v<T, std::string>) {
      out += value;
    } else if constexpr (std::is_same_v<T, TextMap>) {
      for (const auto& [key, text] : value) Put(out, key), Put(out, text);
    } else {
      for (const auto& element : value) Put(out, element);
    }
  }
}

template <typename T>
bool Take(absl::string_view& in, T& value) {
  if constexpr (Plain<T>) {
    const std::optional<T> taken = TakeJobMessageHead<T>(in);
    if (taken) value = *taken;
    return taken.has_value();
  } else {
    size_t size = 0;
    if (!Take(in, size) || size > in.size()) return false;
    value.clear();
    if constexpr (std::is_same_v<T, std::string>) {
      value.assign(in.data(), size);
      in.remove_prefix(size);
    } else if constexpr (std::is_same_v<T, TextMap>) {
      for (std::string key; size > 0; --size) {
        if (!Take(in, key) || !Take(in, value[key])) return false;
      }
    } else {
      for (; size > 0; --size) {
        if (!Take(in, value.emplace_back())) return false;
      }
    }
    return true;
  }
}

}  // namespace packing

// Each value is plain, a string, a map of strings, or a vector of such.
std::string Pack(const auto&... values) {
  std::string bytes;
  (packing::Put(bytes, values), ...);
  return bytes;
}

[[nodiscard]] bool Unpack(absl::string_view bytes, auto&... values) {
  return (packing::Take(bytes, values) && ...) && bytes.empty();
}

}  // namespace wideprof
