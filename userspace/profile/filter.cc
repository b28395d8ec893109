#include "userspace/profile/filter.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"

namespace wideprof {
namespace {

bool HasName(const Thread& thread, const std::vector<std::string>& names) {
  // The kernel cuts a process's name to this length.
  constexpr size_t kKernelNameBytes = 15;
  return absl::c_any_of(names, [&](absl::string_view name) {
    return thread.process_name == name || thread.process_name == name.substr(0, kKernelNameBytes);
  });
}

std::optional<absl::Time> ParseDateAndTime(const std::string& text, absl::TimeZone zone) {
  for (const char* format :
       {"%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M:%E*S",
        "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d%ET%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    if (absl::Time time; absl::ParseTime(format, text, zone, &time, nullptr)) return time;
  }
  return std::nullopt;
}

}  // namespace

void KeepSamples(const SampleFilter& filter, Profile& profile) {
  std::vector<char> wanted_events;
  wanted_events.reserve(profile.header.events.size());
  for (const Event& event : profile.header.events) {
    wanted_events.push_back(filter.event.empty() || event.name == filter.event);
  }
  std::vector<char> wanted_threads;
  wanted_threads.reserve(profile.threads.size());
  for (const Thread& thread : profile.threads) {
    wanted_threads.push_back(
        (filter.pids.empty() || absl::c_linear_search(filter.pids, thread.pid)) &&
        (filter.process_names.empty() || HasName(thread, filter.process_names)));
  }
  std::erase_if(profile.samples, [&](const Sample& sample) {
    return !wanted_events[sample.event] || !wanted_threads[sample.thread] ||
           sample.time_us < filter.from_us || sample.time_us >= filter.to_us;
  });
}

absl::StatusOr<int64_t> ParseMomentUs(absl::string_view text, const Profile& profile,
                                      absl::TimeZone zone) {
  text = absl::StripAsciiWhitespace(text);
  const absl::Time start = absl::FromUnixNanos(profile.header.start_unix_ns);
  const absl::Duration length = absl::Nanoseconds(profile.totals.duration_ns);
  if (text == "0" || text == "0s") return 0;
  absl::string_view span = text;
  const bool from_end = absl::ConsumePrefix(&span, "-");
  if (const absl::StatusOr<int64_t> ns = ParseDurationNs(span, kSecondNs); ns.ok()) {
    return (from_end ? profile.totals.duration_ns - *ns : *ns) / 1000;
  }
  std::optional<absl::Time> moment = ParseDateAndTime(std::string(text), zone);
  if (!moment) {
    const absl::Time middle = start + length / 2;
    for (const int days : {-1, 0, 1}) {
      const std::string day = absl::FormatCivilTime(absl::ToCivilDay(middle, zone) + days);
      const auto time = ParseDateAndTime(absl::StrCat(day, "T", text), zone);
      if (time && (!moment || AbsDuration(*time - middle) < AbsDuration(*moment - middle))) {
        moment = time;
      }
    }
  }
  if (moment) return absl::ToInt64Microseconds(*moment - start);
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", text, "\" is not a time such as 10s (after the start), -5s (before the end), 02:30, ",
      "\"2027-01-01 02:30\" or 2027-01-01T02:30:00Z"));
}

}  // namespace wideprof
