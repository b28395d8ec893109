#include "userspace/config/values.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"

namespace wideprof {
namespace {

constexpr size_t kMaxLabels = 64;

absl::StatusOr<int64_t> ParseDurationOrDays(absl::string_view text) {
  const bool is_days = absl::ConsumeSuffix(&text, "d");
  return ParseDurationNs(text, is_days ? 86'400 * kSecondNs : kSecondNs);
}

// 0 if it is no size.
double ParseSize(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = lower;
  const bool is_binary = absl::ConsumeSuffix(&number, "ib") || !absl::ConsumeSuffix(&number, "b");
  double unit = 1;
  double larger = 1;
  for (const char* prefix : {"k", "m", "g", "t"}) {
    larger *= is_binary ? 1024 : 1000;
    if (unit == 1 && absl::ConsumeSuffix(&number, prefix)) unit = larger;
  }
  double count = 0;
  return absl::SimpleAtod(number, &count) ? count * unit : 0;
}

}  // namespace

ValueParser<int64_t> DurationBetween(const char* min, const char* max) {
  return [=](const std::string& text) -> absl::StatusOr<int64_t> {
    const int64_t ns = ParseDurationOrDays(text).value_or(0);
    if (ns >= *ParseDurationOrDays(min) && ns <= *ParseDurationOrDays(max)) return ns;
    return Wrong("write a duration from \"", min, "\" to \"", max, "\"");
  };
}

ValueParser<uint64_t> SizeBetween(const char* min, const char* max) {
  return [=](const std::string& text) -> absl::StatusOr<uint64_t> {
    const double bytes = ParseSize(text);
    if (bytes >= ParseSize(min) && bytes <= ParseSize(max)) return static_cast<uint64_t>(bytes);
    return Wrong("write a size from \"", min, "\" to \"", max, R"(", such as "500MB")");
  };
}

absl::StatusOr<std::string> NonEmptyText(const std::string& text) {
  if (text.empty()) return Wrong("write some text, or leave the key out");
  return text;
}

absl::StatusOr<std::string> ReadablePath(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) return ErrnoError(absl::StrCat("can't read ", path));
  return path;
}

absl::StatusOr<std::string> ParseWebUrl(const std::string& text) {
  const bool has_scheme =
      absl::StartsWithIgnoreCase(text, "http://") || absl::StartsWithIgnoreCase(text, "https://");
  if (has_scheme && !absl::EndsWith(text, "://") && std::ranges::all_of(text, absl::ascii_isgraph))
    return text;
  return Wrong("write a URL that begins with http:// or https://");
}

std::string ListenAddress::ToString() const {
  return absl::StrContains(ip, ":") ? absl::StrCat("[", ip, "]:", port)
                                    : absl::StrCat(ip, ":", port);
}

absl::StatusOr<ListenAddress> ParseListenAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  absl::string_view host = absl::string_view(text).substr(0, colon);
  const bool is_v6 = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  const std::string ip(host == "localhost" ? "127.0.0.1" : host);
  in6_addr parsed;
  uint32_t port = 0;
  if (colon == std::string::npos ||
      inet_pton(is_v6 ? AF_INET6 : AF_INET, ip.c_str(), &parsed) != 1 ||
      !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Wrong(R"(write an IP address and a port, such as "127.0.0.1:7460" or "[::]:7460")");
  }
  return ListenAddress{ip, static_cast<uint16_t>(port)};
}

void ReadLabels(ConfigSection& in, std::map<std::string, std::string>& labels) {
  for (const std::string& key : in.keys()) {
    in.Text(key.c_str(), [&](const std::string& text) {
      labels[key] = text;
      return labels.size() <= kMaxLabels ? absl::OkStatus()
                                         : Wrong("write at most ", kMaxLabels, " labels");
    });
  }
}

}  // namespace wideprof
