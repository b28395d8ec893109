// The kinds of value that settings have, for ConfigSection::Text.
//
//   in.Text("window", Into(window_ns, DurationBetween("100ms", "1h")));
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "userspace/config/section.h"

namespace wideprof {

// What is wrong with a setting, and the cure.
absl::Status Wrong(const auto&... words) {
  return absl::FailedPreconditionError(absl::StrCat(words...));
}

// These two turn a function from text to a StatusOr into a ConfigSection::TextParser.
auto Into(auto& value, auto parse) {
  return [&value, parse = std::move(parse)](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(value, parse(text));
    return absl::OkStatus();
  };
}
auto Onto(auto& list, auto parse) {
  return [&list, parse](const std::string& text) { return Into(list.emplace_back(), parse)(text); };
}

template <typename T>
using ValueParser = std::function<absl::StatusOr<T>(const std::string&)>;

// Nanoseconds, from "10s", "1h30m" or "30d".
ValueParser<int64_t> DurationBetween(const char* min, const char* max);
// Bytes, from "500MB" or "1.5GiB".
ValueParser<uint64_t> SizeBetween(const char* min, const char* max);
absl::StatusOr<std::string> NonEmptyText(const std::string& text);
// The path itself.
absl::StatusOr<std::string> ReadablePath(const std::string& path);
// Any http:// or https:// URL.
absl::StatusOr<std::string> ParseWebUrl(const std::string& text);

struct ListenAddress {
  // "127.0.0.1:7460" or "[::]:7460"
  std::string ToString() const;

  std::string ip;  // numeric, and without brackets
  uint16_t port = 0;
  bool operator==(const ListenAddress&) const = default;
};
absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text);

// A section whose keys are the user's own, each with a text.
void ReadLabels(ConfigSection& in, std::map<std::string, std::string>& labels);

}  // namespace wideprof
