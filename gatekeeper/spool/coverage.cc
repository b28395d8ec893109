#include "gatekeeper/spool/coverage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "gatekeeper/spool/thinning.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// Windows meet on a steady clock, so on the wall clock they may be this far apart.
constexpr int64_t kLeastGapNs = kSecondNs / 2;
constexpr size_t kMaxNoticesOfAKind = 50;

// Past the bound, one notice spans the rest.
void AddNotices(const std::vector<HeldPart>& parts, auto describe, const char* rest,
                std::vector<std::string>& notices) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i == kMaxNoticesOfAKind) {
      notices.push_back(absl::StrCat(parts.size() - i, " more parts ",
                                     DescribeRange(parts[i].from_unix_ns, parts.back().to_unix_ns),
                                     " are ", rest));
      return;
    }
    notices.push_back(
        describe(DescribeRange(parts[i].from_unix_ns, parts[i].to_unix_ns), parts[i]));
  }
}

}  // namespace

std::string DescribeRange(int64_t from_unix_ns, int64_t to_unix_ns) {
  const auto moment = [](int64_t ns) {
    return absl::FormatTime("%Y-%m-%d%ET%H:%M:%SZ", absl::FromUnixNanos(ns), absl::UTCTimeZone());
  };
  return absl::StrCat("from ", moment(from_unix_ns), " to ", moment(to_unix_ns));
}

std::vector<std::string> DescribeCoverage(std::vector<HeldPart> parts, int64_t from_unix_ns,
                                          int64_t to_unix_ns) {
  std::ranges::sort(parts, {}, &HeldPart::from_unix_ns);
  parts.push_back({to_unix_ns, to_unix_ns});
  std::vector<HeldPart> missing;
  std::vector<HeldPart> thinned;
  int64_t reached_ns = from_unix_ns;
  for (const HeldPart& part : parts) {
    if (part.from_unix_ns - kLeastGapNs > reached_ns) {
      missing.push_back({reached_ns, part.from_unix_ns});
    }
    reached_ns = std::max(reached_ns, part.to_unix_ns);
    if (part.thinning == 0) continue;
    if (thinned.empty() || thinned.back().thinning != part.thinning ||
        part.from_unix_ns - kLeastGapNs > thinned.back().to_unix_ns) {
      thinned.push_back(part);
    }
    thinned.back().to_unix_ns = std::max(thinned.back().to_unix_ns, part.to_unix_ns);
  }
  std::vector<std::string> notices;
  AddNotices(
      missing, [](const std::string& range, auto&) { return "the spool has nothing " + range; },
      "missing", notices);
  AddNotices(
      thinned,
      [](const std::string& range, const HeldPart& part) {
        return absl::StrCat("the part ", range, " is ", ThinningNotice(part.thinning));
      },
      "thinned", notices);
  return notices;
}

}  // namespace wideprof
