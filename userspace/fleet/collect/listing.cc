#include "userspace/fleet/collect/listing.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "userspace/base/clock.h"
#include "userspace/fleet/collect/hosts.h"

namespace wideprof::fleet {
namespace {

absl::Status Refuse(absl::string_view cause) {
  return absl::DataLossError(
      absl::StrCat("its list of dumps is not a wideprofd's: ", cause.substr(0, 200)));
}

absl::StatusOr<SpoolWindow> WindowOf(const nlohmann::json& json) {
  const absl::StatusOr<SpoolCursor> cursor =
      SpoolCursor::Parse(json.at("cursor").get<std::string>());
  absl::Time start;
  const double duration_s = json.at("duration_s");
  if (!cursor.ok() ||
      !absl::ParseTime(absl::RFC3339_full, json.at("start").get<std::string>(), &start, nullptr) ||
      start < absl::UnixEpoch() || start > absl::FromUnixSeconds(int64_t{1} << 32) ||
      !(duration_s >= 0 && duration_s < 1e8)) {
    return Refuse("a dump's cursor or time is malformed");
  }
  return SpoolWindow{*cursor, absl::ToUnixNanos(start),
                     static_cast<int64_t>(duration_s * kSecondNs), json.at("bytes")};
}

}  // namespace

absl::StatusOr<Listing> ParseListing(absl::string_view text) {
  Listing listing;
  try {
    const nlohmann::json json = nlohmann::json::parse(text.begin(), text.end());
    listing = {json.at("host_id"), json.at("now"), json.at("events"), json.at("pushes")};
    listing.is_restarted = json.at("restarted");
    listing.has_more = json.at("more");
    listing.next = SpoolCursor::Parse(json.at("next").get<std::string>()).value_or(SpoolCursor());
    for (const nlohmann::json& dump : json.at("dumps")) {
      ASSIGN_OR_RETURN(listing.windows.emplace_back(), WindowOf(dump));
    }
  } catch (const nlohmann::json::exception& error) {
    return Refuse(error.what());
  }
  if (!IsHostId(listing.host_id) || listing.next.epoch == 0)
    return Refuse("its host ID or cursor is malformed");
  uint64_t last = 0;
  for (const SpoolWindow& window : listing.windows) {
    if (window.cursor.epoch != listing.next.epoch ||
        window.cursor.sequence > listing.next.sequence ||
        window.cursor.sequence <= std::exchange(last, window.cursor.sequence)) {
      return Refuse("its cursors are out of order");
    }
  }
  if (listing.has_more && listing.windows.empty()) return Refuse("it has more, but lists none");
  return listing;
}

}  // namespace wideprof::fleet
