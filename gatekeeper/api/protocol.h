// What the daemon and its clients agree on: routes, headers, and how a failure travels.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof::api {

inline constexpr char kDefaultSocket[] = "/run/wideprof/socket";
inline constexpr int kDefaultPort = 7460;

inline constexpr char kProfilePath[] = "/v1/profile";     // POST
inline constexpr char kStatPath[] = "/v1/stat";           // POST
inline constexpr char kRequestsPath[] = "/v1/requests/";  // DELETE, with an id after it
inline constexpr char kHistoryPath[] = "/v1/history";
inline constexpr char kDumpsPath[] = "/v1/dumps";
inline constexpr char kDumpPath[] = "/v1/dumps/";         // with a cursor after it
inline constexpr char kBinariesPath[] = "/v1/binaries/";  // with a SHA-256 after it
inline constexpr char kPprofPath[] = "/debug/pprof/profile";
inline constexpr char kHealthPath[] = "/v1/health";
inline constexpr char kMetricsPath[] = "/metrics";

inline constexpr char kBinaryType[] = "application/octet-stream";
inline constexpr char kJsonType[] = "application/json";
inline constexpr char kJsonLinesType[] = "application/x-ndjson";
inline constexpr char kTextType[] = "text/plain; charset=utf-8";

// Names and values, decoded and in order. A name may repeat.
using Query = std::vector<std::pair<std::string, std::string>>;
using Headers = std::vector<std::pair<std::string, std::string>>;

// A line for the user, such as a part of the range that history lacks. It may repeat.
inline constexpr char kNoticeHeader[] = "Wideprof-Notice";

// The headers of a stream of /v1/profile or /v1/stat, which are sent once measuring has begun.
struct Grant {
  std::string request_id;              // letters, digits and "-"
  std::string target;                  // in words
  std::optional<int64_t> duration_ns;  // nothing: for as long as the client stays
  std::vector<std::string> notices;
  std::optional<uint32_t> frequency_hz;  // of a profile
};
Headers ToHeaders(const Grant& grant);
// Leaves empty what is absent or malformed.
Grant ParseGrant(const Headers& headers);

// With `window`, each dump in the body comes after its length in 8 little-endian bytes.
inline constexpr size_t kWindowPrefixBytes = 8;
std::string WindowPrefix(uint64_t dump_bytes);
uint64_t ParseWindowPrefix(absl::string_view prefix);

// From the value of an Authorization header; empty if it has none.
std::string BearerTokenOf(absl::string_view authorization);
// The password of its Basic form; empty if it has another.
std::string BasicPasswordOf(absl::string_view authorization);

struct Response {
  int status = 200;
  Headers headers;
  std::string body;
};

// kInvalidArgument is 400, kUnauthenticated 401, kPermissionDenied 403, kNotFound 404,
// kResourceExhausted 429, kUnimplemented 501, kUnavailable 503, and the rest 500. The body is the
// message, on one line. Only a 429 uses `retry_after_ns`.
Response ToResponse(const absl::Status& failure, int64_t retry_after_ns = 0);
// The reverse, but that 401 is a denial too. OK for 2xx.
absl::Status ToStatus(int http_status, absl::string_view body);

}  // namespace wideprof::api
