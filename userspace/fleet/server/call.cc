#include "userspace/fleet/server/call.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "userspace/fleet/query/dimension.h"

namespace wideprof::fleet {
namespace {

constexpr double kLastSecond = 9e9;  // nanoseconds overflow soon after
constexpr size_t kMaxFilters = 32;

// A value is taken whole, since a function's name may hold commas.
absl::Status AddFilter(absl::string_view text, std::vector<Filter>& filters) {
  const size_t equals = text.find('=');
  if (equals == absl::string_view::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", text, "\" is not a filter such as service=web or host!=a"));
  }
  absl::string_view name = text.substr(0, equals);
  const bool negated = absl::ConsumeSuffix(&name, "!");
  const std::string dimension = EngineDimension(name);
  RETURN_IF_ERROR(ResolvedDimension::Of(dimension).status());
  auto filter = std::ranges::find_if(filters, [&](const Filter& other) {
    return other.dimension == dimension && other.negated == negated;
  });
  if (filter == filters.end()) filter = filters.insert(filter, {dimension, {}, negated});
  filter->values.emplace_back(text.substr(equals + 1));
  if (filters.size() <= kMaxFilters) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("filter by at most ", kMaxFilters, " dimensions"));
}

int64_t ToNs(double seconds) { return std::llround(seconds * 1e6) * 1000; }

}  // namespace

absl::StatusOr<Selection> Call::Selected(absl::string_view prefix) const {
  Selection selection = {.campaign =
                             std::string(request.Parameter(absl::StrCat(prefix, "campaign")))};
  if (const auto event = request.Parameter("event"); !event.empty())
    selection.event = std::string(event);
  ASSIGN_OR_RETURN(const double from, Number(absl::StrCat(prefix, "from"), 0, kLastSecond, 0));
  ASSIGN_OR_RETURN(const double to,
                   Number(absl::StrCat(prefix, "to"), 0, kLastSecond, kLastSecond));
  if (from > to) return absl::InvalidArgumentError("the time range ends before it starts");
  selection.from_unix_ns = ToNs(from);
  if (to < kLastSecond) selection.to_unix_ns = ToNs(to);
  const std::string filter = absl::StrCat(prefix, "filter");
  for (const auto& [name, value] : request.query) {
    if (name == filter) RETURN_IF_ERROR(AddFilter(value, selection.filters));
  }
  return selection;
}

absl::StatusOr<double> Call::Number(absl::string_view name, double least, double most,
                                    double absent) const {
  const absl::string_view text = request.Parameter(name);
  if (text.empty()) return absent;
  if (double value = 0; absl::SimpleAtod(text, &value) && value >= least && value <= most)
    return value;
  return absl::InvalidArgumentError(absl::StrCat(name, " takes a number from ", least, " to ",
                                                 static_cast<int64_t>(most), ", not \"", text,
                                                 "\""));
}

std::string EngineDimension(absl::string_view name) {
  return absl::ConsumePrefix(&name, "label.") ? absl::StrCat("label:", name) : std::string(name);
}

HttpResponse Content(absl::string_view type, std::string body) {
  return HttpResponse(
      api::Response{.headers = {{"Content-Type", std::string(type)}}, .body = std::move(body)});
}

HttpResponse Attachment(absl::string_view file_name, absl::string_view type, std::string body) {
  HttpResponse response = Content(type, std::move(body));
  response.headers.emplace_back("Content-Disposition",
                                absl::StrCat("attachment; filename=\"", file_name, "\""));
  return response;
}

}  // namespace wideprof::fleet
