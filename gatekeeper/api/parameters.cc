#include "gatekeeper/api/parameters.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "gatekeeper/api/requests.h"
#include "userspace/base/units.h"

namespace wideprof::api {

void Parameters::Refuse(absl::string_view name, absl::string_view why) {
  status_.Update(absl::InvalidArgumentError(absl::StrCat(name.substr(0, 64), ": ", why)));
}

absl::Status Parameters::Finish() {
  if (!rest_.empty()) Refuse(rest_[0].first, "there is no such parameter here");
  return status_;
}

std::vector<std::string> Parameters::Take(absl::string_view name) {
  std::vector<std::string> values;
  for (auto& pair : rest_) {
    // A collector has no cursor in its first round.
    if (pair.first == name && !(name == "after" && pair.second.empty()))
      values.push_back(std::move(pair.second));
  }
  std::erase_if(rest_, [name](const auto& pair) { return pair.first == name; });
  return values;
}

std::vector<std::string> Parameters::Bounded(absl::string_view name,
                                             std::vector<std::string> values, size_t max_count) {
  if (values.size() > max_count) {
    Refuse(name, max_count == 1 ? "may be given only once"
                                : absl::StrCat("may have at most ", max_count, " values"));
    return {};
  }
  for (const std::string& value : values) {
    if (value.empty() || value.size() > kMaxTextBytes || absl::StrContains(value, '\0')) {
      Refuse(name, absl::StrCat("a value must be text of 1 to ", kMaxTextBytes, " bytes"));
      return {};
    }
  }
  return values;
}

std::vector<std::string> Parameters::Texts(absl::string_view name, size_t max_count) {
  return Bounded(name, Take(name), max_count);
}

std::optional<std::string> Parameters::Text(absl::string_view name) {
  std::vector<std::string> values = Texts(name, 1);
  if (values.empty()) return std::nullopt;
  return std::move(values[0]);
}

std::vector<std::string> Parameters::Words(absl::string_view name, size_t max_count) {
  std::vector<std::string> words;
  for (const std::string& value : Take(name)) {
    for (const absl::string_view word : absl::StrSplit(value, ',')) words.emplace_back(word);
  }
  return Bounded(name, std::move(words), max_count);
}

bool Parameters::Switch(absl::string_view name) { return Number(name, 0, 1) == 1; }

std::optional<int64_t> Parameters::ToNumber(absl::string_view name, absl::string_view text,
                                            int64_t min, int64_t max) {
  if (int64_t number = 0; absl::SimpleAtoi(text, &number) && number >= min && number <= max)
    return number;
  Refuse(name, absl::StrCat("\"", text, "\" is not a number from ", min, " to ", max));
  return std::nullopt;
}

std::optional<int64_t> Parameters::Number(absl::string_view name, int64_t min, int64_t max) {
  const std::optional<std::string> text = Text(name);
  return text ? ToNumber(name, *text, min, max) : std::nullopt;
}

std::vector<int64_t> Parameters::Numbers(absl::string_view name, int64_t min, int64_t max,
                                         size_t max_count) {
  std::vector<int64_t> numbers;
  for (const std::string& word : Words(name, max_count)) {
    if (const auto number = ToNumber(name, word, min, max)) numbers.push_back(*number);
  }
  return numbers;
}

std::optional<int64_t> Parameters::DurationNs(absl::string_view name, int64_t min_ns) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  const absl::StatusOr<int64_t> ns = ParseDurationNs(*text, kSecondNs);
  if (ns.ok() && *ns >= min_ns) return *ns;
  Refuse(name,
         ns.ok() ? absl::StrCat("must be at least ", FormatDurationNs(static_cast<double>(min_ns)))
                 : ns.status().message());
  return std::nullopt;
}

std::optional<int64_t> Parameters::UnixNs(absl::string_view name) {
  const std::optional<std::string> text = Text(name);
  if (!text) return std::nullopt;
  absl::Time time;
  absl::Duration since_1970;
  if (absl::ParseDuration(*text + "s", &since_1970) &&
      absl::StrContains("0123456789", text->back())) {
    time = absl::UnixEpoch() + since_1970;
  } else if (!absl::ParseTime(absl::RFC3339_full, *text, &time, nullptr)) {
    time = absl::InfinitePast();
  }
  // Far enough from the end of int64_t that a caller may add to it.
  if (time >= absl::UnixEpoch() && time < absl::FromUnixNanos(INT64_MAX / 2))
    return absl::ToUnixNanos(time);
  Refuse(name, absl::StrCat("\"", *text,
                            "\" is not a time such as 2027-01-01T02:30:00Z, or seconds since 1970. "
                            "In a URL, + is %2B"));
  return std::nullopt;
}

}  // namespace wideprof::api
