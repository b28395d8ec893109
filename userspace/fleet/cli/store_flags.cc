#include "userspace/fleet/cli/store_flags.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/profile/filter.h"

namespace wideprof::fleet {
namespace {

absl::StatusOr<int64_t> ParseTimeNs(const std::string& text) {
  const Profile now = {.header = {.start_unix_ns = UnixNs() / kSecondNs * kSecondNs}};
  const absl::StatusOr<int64_t> us = ParseMomentUs(text, now, absl::LocalTimeZone());
  if (!us.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", text,
        "\" is not a time such as -2h, 02:30, \"2027-01-01 02:30\" or 2027-01-01T02:30:00Z"));
  }
  return std::clamp<int64_t>(now.header.start_unix_ns / 1000 + *us, 0, INT64_MAX / 1000) * 1000;
}

}  // namespace

std::vector<Flag> StoreFlags::FlagsAnd(std::vector<Flag> own) {
  own.insert(own.begin(), {{"--store", "DIR", "The store's folder", &folder_},
                           {"--config", "FILE", "Settings, in TOML", &config_}});
  return own;
}

absl::StatusOr<FleetConfig> StoreFlags::Load() const {
  if (folder_.empty()) return absl::InvalidArgumentError("name the store with --store DIR");
  return LoadFleetConfig(config_);
}

std::vector<Flag> SelectionFlags::FlagsAnd(std::vector<Flag> own) {
  own.insert(
      own.begin(),
      {{"-e,--event", "EVENT", "Only this event", &event_},
       {"--from", "TIME", "Only from this time: -2h, 02:30, \"2027-01-01 02:30\", RFC 3339",
        &from_},
       {"--to", "TIME", "Only before this time", &to_},
       {"--where", "FILTER", "Such as service=web,db or label:zone!=eu; may be repeated",
        &filters_},
       {"--campaign", "NAME", "This campaign's samples, in place of the usual ones", &campaign_}});
  return own;
}

absl::StatusOr<Selection> SelectionFlags::Parse() const {
  Selection selection = {.event = event_, .campaign = campaign_};
  if (!from_.empty()) {
    ASSIGN_OR_RETURN(selection.from_unix_ns, ParseTimeNs(from_));
  }
  if (!to_.empty()) {
    ASSIGN_OR_RETURN(selection.to_unix_ns, ParseTimeNs(to_));
  }
  if (selection.from_unix_ns > selection.to_unix_ns)
    return absl::InvalidArgumentError("--from is after --to");
  for (const std::string& filter : filters_) {
    ASSIGN_OR_RETURN(selection.filters.emplace_back(), ParseFilter(filter));
  }
  return selection;
}

}  // namespace wideprof::fleet
