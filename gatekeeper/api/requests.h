// The API's requests, to and from query pairs. A parsed request is within the bounds below, and
// an unknown or repeated parameter is refused. Every failure is kInvalidArgument.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gatekeeper/api/protocol.h"
#include "userspace/base/clock.h"
#include "userspace/profile/target_request.h"

namespace wideprof::api {

inline constexpr uint32_t kMaxFrequencyHz = 20'000;
inline constexpr int64_t kMaxPeriod = 1'000'000'000'000;
inline constexpr size_t kMaxEvents = 8;
inline constexpr size_t kMaxLabels = 32;
inline constexpr size_t kMaxPids = 64;
inline constexpr size_t kMaxTextBytes = 1024;  // of a label, a cgroup's path or any other name
inline constexpr int64_t kMinIntervalNs = 100 * kMillisecondNs;  // and the shortest window
inline constexpr uint32_t kMaxDumpsListed = 1000;

using Labels = std::map<std::string, std::string>;

// A target's parameters are all=1, pid=N,N, tid, uid, cpu=N,N, cgroup, unit and container.

// POST /v1/profile
struct ProfileRequest {
  std::optional<int64_t> duration_ns;  // nothing: as long as is allowed
  uint32_t frequency_hz = 99;
  int64_t period = 0;  // a sample for so many events, in place of the frequency
  std::vector<std::string> events = {"cpu"};
  Labels labels;
  TargetRequest target;
  bool is_command = false;  // the target's one pid waits to exec until the response begins
  std::optional<int64_t> window_ns;
};

// GET /debug/pprof/profile
struct PprofRequest {
  ProfileRequest profile;  // with a duration of whole seconds, and neither a command nor a window
  bool raw = false;
};

// POST /v1/stat
struct StatRequest {
  std::optional<int64_t> duration_ns;
  std::optional<int64_t> interval_ns;
  std::string by = "host";  // or "cpu", "process" or "cgroup"
  TargetRequest target;
  bool is_command = false;
};

// DELETE /v1/requests/ID
struct EndRequest {
  std::string request_id;
};

// GET /v1/history. Either `last_ns` is set, or one or both of the others.
struct HistoryRequest {
  std::optional<int64_t> from_unix_ns;
  std::optional<int64_t> to_unix_ns;  // after from_unix_ns
  std::optional<int64_t> last_ns;     // up to now, on the daemon's clock
  std::vector<std::string> events;    // empty: all
  Labels labels;                      // for the dump that is made
  TargetRequest target;
};

// GET /v1/dumps. A cursor is up to 128 letters, digits, "-", "_" and ".", and begins with no ".".
struct DumpListRequest {
  std::string after;  // empty: from the oldest
  uint32_t limit = 100;
};

// GET /v1/dumps/CURSOR
struct DumpRequest {
  std::string cursor;
};

// GET /v1/binaries/SHA256
struct BinaryRequest {
  std::string sha256;  // 64 hexadecimal digits, in lower case
  std::string dump;    // the cursor of a dump that refers to it, or empty
};

struct HealthRequest {};
struct MetricsRequest {};

using Request =
    std::variant<ProfileRequest, StatRequest, EndRequest, HistoryRequest, DumpListRequest,
                 DumpRequest, BinaryRequest, HealthRequest, MetricsRequest, PprofRequest>;

// A request as HTTP has it.
struct Call {
  std::string method;
  std::string path;
  Query query;
};

// An unknown path is kNotFound.
absl::StatusOr<Request> ParseRequest(const Call& call);
Call ToCall(const Request& request);

// "KEY=VALUE", each.
absl::StatusOr<Labels> ParseLabels(const std::vector<std::string>& texts);

}  // namespace wideprof::api
