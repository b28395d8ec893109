#include "userspace/base/text.h"

#include <algorithm>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace wideprof {
namespace {

struct Character {
  bool valid = false;
  char32_t code = 0;
  size_t bytes = 1;
};

Character FirstCharacter(absl::string_view text) {
  const uint8_t lead = text[0];
  if (lead < 0x80) return {true, lead, 1};
  const size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return {};
  char32_t code = lead & (0x7f >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    if ((text[i] & 0xc0) != 0x80) return {};
    code = code << 6 | (text[i] & 0x3f);
  }
  const bool overlong = (bytes == 3 && code < 0x800) || (bytes == 4 && code < 0x10000);
  if (overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return {};
  return {true, code, bytes};
}

bool IsControl(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// wcwidth would depend on a UTF-8 locale being installed, so this knows the large blocks itself.
size_t ColumnsOfCode(char32_t code) {
  const auto in = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
  if (in(0x300, 0x36f)) return 0;
  const bool wide = in(0x1100, 0x115f) || in(0x2e80, 0xa4cf) || in(0xac00, 0xd7a3) ||
                    in(0xf900, 0xfaff) || in(0xff00, 0xff60) || in(0x1f300, 0x1faff) ||
                    in(0x20000, 0x3fffd);
  return wide ? 2 : 1;
}

std::string Escape(absl::string_view text, bool controls) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const Character next = FirstCharacter(text);
    const bool escaped = !next.valid || (controls && IsControl(next.code));
    for (const char byte : text.substr(0, next.bytes)) {
      if (escaped) {
        absl::StrAppend(&result, "\\x", absl::Hex(static_cast<uint8_t>(byte), absl::kZeroPad2));
      } else {
        result.push_back(byte);
      }
    }
    text.remove_prefix(next.bytes);
  }
  return result;
}

}  // namespace

std::string Printable(absl::string_view text) { return Escape(text, /*controls=*/true); }

std::string ValidUtf8(absl::string_view text) { return Escape(text, /*controls=*/false); }

size_t ColumnsOf(absl::string_view printable) {
  size_t columns = 0;
  while (!printable.empty()) {
    const Character next = FirstCharacter(printable);
    columns += ColumnsOfCode(next.code);
    printable.remove_prefix(next.bytes);
  }
  return columns;
}

std::string Shorten(absl::string_view printable, size_t columns) {
  if (ColumnsOf(printable) <= columns) return std::string(printable);
  const std::string mark(std::min<size_t>(columns, 3), '.');
  size_t kept = 0;
  for (size_t used = mark.size();;) {
    const Character next = FirstCharacter(printable.substr(kept));
    used += ColumnsOfCode(next.code);
    if (used > columns) return absl::StrCat(printable.substr(0, kept), mark);
    kept += next.bytes;
  }
}

absl::string_view BaseName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string WithoutDotSteps(absl::string_view path) {
  const bool is_absolute = absl::StartsWith(path, "/");
  absl::InlinedVector<absl::string_view, 16> steps;
  for (const absl::string_view step : absl::StrSplit(path, '/', absl::SkipEmpty())) {
    if (step == ".." && !steps.empty() && steps.back() != "..") {
      steps.pop_back();
    } else if (step != "." && (step != ".." || !is_absolute)) {
      steps.push_back(step);
    }
  }
  return absl::StrCat(is_absolute ? "/" : "", absl::StrJoin(steps, "/"));
}

}  // namespace wideprof
