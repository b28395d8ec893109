#include "userspace/base/units.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "absl/types/span.h"

namespace wideprof {
namespace {

// Three significant digits, in the largest of `units` (each 1,000 times the last) that fits.
std::string FormatScaled(double value, absl::Span<const char* const> units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return absl::StrFormat("%.*f %s", decimals, value, units[unit]);
}

}  // namespace

absl::StatusOr<int64_t> ParseDurationNs(absl::string_view text, int64_t bare_unit_ns) {
  absl::Duration duration;
  if (double number = 0; absl::SimpleAtod(text, &number)) {
    duration = absl::Nanoseconds(bare_unit_ns) * number;
  } else if (!absl::ParseDuration(absl::AsciiStrToLower(text), &duration)) {
    duration = absl::ZeroDuration();
  }
  if (duration < absl::Nanoseconds(1) || duration > absl::Hours(24 * 365 * 100)) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, "\" is not a positive duration such as 10s, 5m or 250ms"));
  }
  return absl::ToInt64Nanoseconds(duration);
}

std::string FormatDurationNs(double ns) { return FormatScaled(ns, {"ns", "us", "ms", "s"}); }

std::string FormatBytes(uint64_t bytes) {
  return FormatScaled(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB"});
}

std::string FormatCount(uint64_t count) {
  std::string text = absl::StrCat(count);
  for (int at = static_cast<int>(text.size()) - 3; at > 0; at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string FormatCountOf(uint64_t count, absl::string_view noun) {
  return absl::StrCat(FormatCount(count), " ", noun, count == 1 ? "" : "s");
}

}  // namespace wideprof
