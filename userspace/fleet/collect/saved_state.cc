#include "userspace/fleet/collect/saved_state.h"

#include <nlohmann/json.hpp>

#include "absl/time/time.h"
#include "userspace/base/durable.h"
#include "userspace/elf/content_hash.h"

namespace wideprof::fleet {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxRoundsOnlySpans = 64;

std::string PathIn(const std::string& store) { return store + "/hosts.json"; }

Json TimeToJson(int64_t unix_ns) {
  if (unix_ns == 0) return nullptr;
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixNanos(unix_ns),
                          absl::UTCTimeZone());
}

int64_t TimeFromJson(const Json& json) {
  absl::Time time;
  if (json.is_null() ||
      !absl::ParseTime(absl::RFC3339_full, json.get<std::string>(), &time, nullptr))
    return 0;
  return absl::ToUnixNanos(time);
}

Json ToJson(const HostRecord& host) {
  Json gaps = Json::array();
  for (const SpoolGap& gap : host.gaps) gaps.push_back({{"first", gap.first}, {"last", gap.last}});
  const std::string& error = host.pull_error.empty() ? host.profile_error : host.pull_error;
  return {
      {"name", host.name},
      {"url", host.url},
      {"host_id", host.host_id},
      {"labels", host.labels},
      {"listed", host.is_listed},
      {"pushes", host.pushes()},
      {"last_contact", TimeToJson(host.last_contact_unix_ns)},
      {"last_error", error.empty() ? Json() : Json(error)},
      {"dumps", host.dumps},
      {"missed_windows", host.missed_windows},
      {"gaps", gaps},
      {"clock_skew_s", host.clock_skew_s},
      {"cursor", host.cursor.ToString()},
      {"profile_failures", host.profile_failures},
  };
}

HostRecord HostFromJson(const Json& json) {
  HostRecord host = {
      .name = json.at("name"),
      .url = json.at("url"),
      .host_id = json.at("host_id"),
      .labels = json.at("labels"),
      .is_listed = json.at("listed"),
      .cursor = SpoolCursor::Parse(json.at("cursor").get<std::string>()).value_or(SpoolCursor()),
      .last_contact_unix_ns = TimeFromJson(json.at("last_contact")),
      .profile_failures = json.at("profile_failures"),
      .dumps = json.at("dumps"),
      .missed_windows = json.at("missed_windows"),
      .clock_skew_s = json.at("clock_skew_s"),
  };
  for (const Json& gap : json.at("gaps")) host.gaps.push_back({gap.at("first"), gap.at("last")});
  return host;
}

// One on each line, for grep and diff.
template <typename T>
std::string ListOf(const std::vector<T>& items, auto to_json) {
  std::string text = "[";
  const char* separator = "\n";
  for (const T& item : items) {
    text += std::exchange(separator, ",\n");
    text += Json(to_json(item)).dump(-1, ' ', false, Json::error_handler_t::replace);
  }
  return text + "]";
}

}  // namespace

void NoteRoundsOnly(const RoundsConfig& rounds, bool is_once, int64_t now_unix_ns,
                    std::vector<RoundsOnlySpan>& spans) {
  if (rounds.events.empty()) return;
  RoundsOnlySpan span = {now_unix_ns, now_unix_ns};
  if (is_once) {
    span.from_unix_ns -= now_unix_ns % rounds.interval_ns;
    span.until_unix_ns = span.from_unix_ns + rounds.interval_ns;
  }
  for (const EventRate& event : rounds.events) span.events.push_back(event.name);
  // A collector that starts again makes up for the picks of up to two rounds.
  const int64_t bridged_ns = std::max(2 * rounds.interval_ns, 30 * kSecondNs);
  if (!spans.empty() && spans.back().events == span.events &&
      span.from_unix_ns <= spans.back().until_unix_ns + bridged_ns) {
    spans.back().until_unix_ns = std::max(spans.back().until_unix_ns, span.until_unix_ns);
    return;
  }
  if (spans.size() == kMaxRoundsOnlySpans) spans.erase(spans.begin());
  spans.push_back(std::move(span));
}

absl::StatusOr<SavedState> ReadSavedState(const std::string& store) {
  SavedState state;
  if (!PathExists(PathIn(store))) return state;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(PathIn(store), size_t{1} << 30));
  try {
    const Json json = Json::parse(text);
    for (const Json& host : json.at("hosts")) state.hosts.push_back(HostFromJson(host));
    for (const Json& each : json.at("wanted_binaries")) {
      BinarySource source = {each.at("sha256"), each.at("size"), each.at("url"), each.at("cursor")};
      if (IsContentHash(source.sha256)) state.wanted_binaries.push_back(std::move(source));
    }
    state.rounds_finished_unix_ns = TimeFromJson(json.at("rounds_finished"));
    for (const Json& span : json.at("rounds_only")) {
      state.rounds_only.push_back(
          {TimeFromJson(span.at("from")), TimeFromJson(span.at("until")), span.at("events")});
    }
  } catch (const Json::exception& error) {
    return absl::DataLossError(absl::StrCat(PathIn(store), " is damaged: ", error.what(),
                                            ". Remove it: the spools are then read again, and what "
                                            "the store has is not counted twice"));
  }
  return state;
}

absl::Status WriteSavedState(const std::string& store, const SavedState& state) {
  const auto source_to_json = [](const BinarySource& source) -> Json {
    return {{"sha256", source.sha256},
            {"size", source.size},
            {"url", source.host},
            {"cursor", source.cursor}};
  };
  const auto span_to_json = [](const RoundsOnlySpan& span) -> Json {
    return {{"from", TimeToJson(span.from_unix_ns)},
            {"until", TimeToJson(span.until_unix_ns)},
            {"events", span.events}};
  };
  return ReplaceFile(
      PathIn(store),
      absl::StrCat("{\"updated\":", TimeToJson(UnixNs()).dump(),
                   ",\n\"hosts\":", ListOf(state.hosts, ToJson),
                   ",\n\"wanted_binaries\":", ListOf(state.wanted_binaries, source_to_json),
                   ",\n\"rounds_finished\":", TimeToJson(state.rounds_finished_unix_ns).dump(),
                   ",\n\"rounds_only\":", ListOf(state.rounds_only, span_to_json), "}\n"));
}

}  // namespace wideprof::fleet
