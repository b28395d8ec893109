#include "gatekeeper/api/protocol.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"

namespace wideprof::api {
namespace {

constexpr char kRequestHeader[] = "Wideprof-Request";
constexpr char kTargetHeader[] = "Wideprof-Target";
constexpr char kFrequencyHeader[] = "Wideprof-Frequency-Hz";
constexpr char kDurationHeader[] = "Wideprof-Duration-Ms";

constexpr std::pair<absl::StatusCode, int> kHttpStatuses[] = {
    {absl::StatusCode::kInvalidArgument, 400},   {absl::StatusCode::kUnauthenticated, 401},
    {absl::StatusCode::kPermissionDenied, 403},  {absl::StatusCode::kNotFound, 404},
    {absl::StatusCode::kResourceExhausted, 429}, {absl::StatusCode::kUnimplemented, 501},
    {absl::StatusCode::kUnavailable, 503},
};

std::string OneLine(absl::string_view text) {
  return Printable(absl::StrReplaceAll(absl::StripAsciiWhitespace(text), {{"\n", " "}}));
}

}  // namespace

Headers ToHeaders(const Grant& grant) {
  Headers headers = {{kRequestHeader, grant.request_id}, {kTargetHeader, grant.target}};
  if (grant.duration_ns) {
    headers.emplace_back(kDurationHeader,
                         absl::StrCat((*grant.duration_ns - 1) / kMillisecondNs + 1));
  }
  if (grant.frequency_hz) headers.emplace_back(kFrequencyHeader, absl::StrCat(*grant.frequency_hz));
  for (const std::string& notice : grant.notices) headers.emplace_back(kNoticeHeader, notice);
  return headers;
}

Grant ParseGrant(const Headers& headers) {
  Grant grant;
  for (const auto& [name, value] : headers) {
    if (absl::EqualsIgnoreCase(name, kRequestHeader)) grant.request_id = value;
    if (absl::EqualsIgnoreCase(name, kTargetHeader)) grant.target = value;
    if (absl::EqualsIgnoreCase(name, kNoticeHeader)) grant.notices.push_back(value);
    if (uint32_t hertz = 0;
        absl::EqualsIgnoreCase(name, kFrequencyHeader) && absl::SimpleAtoi(value, &hertz)) {
      grant.frequency_hz = hertz;
    }
    if (int64_t ms = 0; absl::EqualsIgnoreCase(name, kDurationHeader) &&
                        absl::SimpleAtoi(value, &ms) && ms > 0 &&
                        ms < INT64_MAX / 2 / kMillisecondNs) {
      grant.duration_ns = ms * kMillisecondNs;
    }
  }
  return grant;
}

std::string WindowPrefix(uint64_t dump_bytes) {
  const uint64_t little = htole64(dump_bytes);
  return {reinterpret_cast<const char*>(&little), sizeof little};
}

uint64_t ParseWindowPrefix(absl::string_view prefix) {
  uint64_t little = 0;
  std::memcpy(&little, prefix.data(), std::min(prefix.size(), sizeof little));
  return le64toh(little);
}

std::string BearerTokenOf(absl::string_view authorization) {
  constexpr absl::string_view kBearer = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kBearer)) return "";
  return std::string(absl::StripAsciiWhitespace(authorization.substr(kBearer.size())));
}

std::string BasicPasswordOf(absl::string_view authorization) {
  constexpr absl::string_view kBasic = "Basic ";
  std::string pair;
  if (!absl::StartsWithIgnoreCase(authorization, kBasic) ||
      !absl::Base64Unescape(authorization.substr(kBasic.size()), &pair)) {
    return "";
  }
  const size_t colon = pair.find(':');
  return colon == std::string::npos ? "" : pair.substr(colon + 1);
}

Response ToResponse(const absl::Status& failure, int64_t retry_after_ns) {
  Response response = {.status = 500, .body = OneLine(failure.message()) + "\n"};
  for (const auto& [code, http_status] : kHttpStatuses) {
    if (failure.code() == code) response.status = http_status;
  }
  if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (response.status == 429) {
    const int64_t seconds = std::max<int64_t>(1, (retry_after_ns - 1) / kSecondNs + 1);
    response.headers.emplace_back("Retry-After", absl::StrCat(seconds));
  }
  return response;
}

absl::Status ToStatus(int http_status, absl::string_view body) {
  if (http_status / 100 == 2) return absl::OkStatus();
  std::string line = OneLine(body.substr(0, 2048));
  // HTML is from the HTTP library, or from something that is not our daemon.
  if (line.empty() || line[0] == '<')
    line = absl::StrCat("the answer was HTTP status ", http_status);
  if (http_status == 401) return absl::PermissionDeniedError(line);
  for (const auto& [code, known] : kHttpStatuses) {
    if (http_status == known) return {code, line};
  }
  return absl::UnknownError(line);
}

}  // namespace wideprof::api
