#include "gatekeeper/api/requests.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gatekeeper/api/parameters.h"

namespace wideprof::api {
namespace {

constexpr int kMaxCpus = 8192;

// Cursors and ids may become parts of file names and of log lines.
std::string Identifier(Parameters& in, absl::string_view name, absl::string_view text) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
  };
  if (text.size() > 128 || absl::StartsWith(text, ".") || !std::ranges::all_of(text, is_plain)) {
    in.Refuse(name, "this is not one that the daemon gave out");
  }
  return std::string(text);
}

TargetRequest TakeTarget(Parameters& in) {
  TargetRequest target;
  target.whole_machine = in.Switch("all");
  for (const int64_t pid : in.Numbers("pid", 1, INT32_MAX, kMaxPids)) target.pids.push_back(pid);
  target.tid = in.Number("tid", 1, INT32_MAX);
  target.uid = in.Number("uid", 0, UINT32_MAX - 1);
  target.cgroup = in.Text("cgroup").value_or("");
  target.unit = in.Text("unit").value_or("");
  target.container = in.Text("container").value_or("");
  if (!target.cgroup.empty() + !target.unit.empty() + !target.container.empty() > 1) {
    in.Refuse("cgroup, unit and container", "give only one of them");
  }
  if (target.whole_machine && !target.Describe().empty()) {
    in.Refuse("all", absl::StrCat("the whole machine can't be narrowed to ", target.Describe()));
  }
  for (const int64_t cpu : in.Numbers("cpu", 0, kMaxCpus - 1, kMaxCpus)) target.cpus.push_back(cpu);
  std::ranges::sort(target.cpus);
  target.cpus.erase(std::unique(target.cpus.begin(), target.cpus.end()), target.cpus.end());
  return target;
}

bool TakeIsCommand(Parameters& in, const TargetRequest& target) {
  const bool is_command = in.Switch("command");
  if (is_command && target.pids.size() != 1) in.Refuse("command", "it needs exactly one pid");
  return is_command;
}

Labels TakeLabels(Parameters& in) {
  absl::StatusOr<Labels> labels = ParseLabels(in.Texts("label", kMaxLabels));
  if (!labels.ok()) in.Refuse("label", labels.status().message());
  return std::move(labels).value_or(Labels());
}

ProfileRequest TakeWhatToSample(Parameters& in) {
  ProfileRequest request;
  request.frequency_hz = in.Number("frequency", 1, kMaxFrequencyHz).value_or(request.frequency_hz);
  request.period = in.Number("period", 1, kMaxPeriod).value_or(0);
  if (auto events = in.Words("events", kMaxEvents); !events.empty())
    request.events = std::move(events);
  request.labels = TakeLabels(in);
  request.target = TakeTarget(in);
  return request;
}

// Each of these gets what follows its route's path.

Request TakeProfile(Parameters& in, absl::string_view /*name*/) {
  ProfileRequest request = TakeWhatToSample(in);
  request.duration_ns = in.DurationNs("duration");
  request.is_command = TakeIsCommand(in, request.target);
  request.window_ns = in.DurationNs("window", kMinIntervalNs);
  return request;
}

Request TakePprof(Parameters& in, absl::string_view /*name*/) {
  constexpr int64_t kDefaultSeconds = 30;  // as in Go's own servers
  PprofRequest request = {TakeWhatToSample(in), in.Switch("raw")};
  request.profile.duration_ns =
      in.Number("seconds", 1, 86'400).value_or(kDefaultSeconds) * kSecondNs;
  return request;
}

Request TakeStat(Parameters& in, absl::string_view /*name*/) {
  StatRequest request;
  request.duration_ns = in.DurationNs("duration");
  request.interval_ns = in.DurationNs("interval", kMinIntervalNs);
  request.by = in.Text("by").value_or(request.by);
  if (request.by != "host" && request.by != "cpu" && request.by != "process" &&
      request.by != "cgroup") {
    in.Refuse("by", "it is host, cpu, process or cgroup");
  }
  request.target = TakeTarget(in);
  request.is_command = TakeIsCommand(in, request.target);
  return request;
}

Request TakeEnd(Parameters& in, absl::string_view name) {
  return EndRequest{Identifier(in, "request id", name)};
}

Request TakeHistory(Parameters& in, absl::string_view /*name*/) {
  HistoryRequest request = {in.UnixNs("from"),     in.UnixNs("to"),
                            in.DurationNs("last"), in.Words("events", kMaxEvents),
                            TakeLabels(in),        TakeTarget(in)};
  if (request.last_ns.has_value() == (request.from_unix_ns || request.to_unix_ns)) {
    in.Refuse("last", "give either this, or from and to");
  }
  if (request.to_unix_ns && *request.to_unix_ns <= request.from_unix_ns.value_or(0)) {
    in.Refuse("to", "it must be later than from");
  }
  return request;
}

Request TakeDumpList(Parameters& in, absl::string_view /*name*/) {
  DumpListRequest request = {Identifier(in, "after", in.Text("after").value_or(""))};
  request.limit = in.Number("limit", 1, kMaxDumpsListed).value_or(request.limit);
  return request;
}

Request TakeDump(Parameters& in, absl::string_view name) {
  return DumpRequest{Identifier(in, "cursor", name)};
}

Request TakeBinary(Parameters& in, absl::string_view name) {
  if (name.size() != 64 || !std::ranges::all_of(name, absl::ascii_isxdigit)) {
    in.Refuse("SHA-256", "it is 64 hexadecimal digits");
  }
  return BinaryRequest{absl::AsciiStrToLower(name),
                       Identifier(in, "dump", in.Text("dump").value_or(""))};
}

template <typename Plain>
Request TakeNothing(Parameters& /*in*/, absl::string_view /*name*/) {
  return Plain{};
}

struct Route {
  absl::string_view method;
  absl::string_view path;  // one that ends in "/" has a name after it
  Request (*take)(Parameters& in, absl::string_view name);
};

constexpr Route kRoutes[] = {
    {"POST", kProfilePath, TakeProfile},
    {"POST", kStatPath, TakeStat},
    {"DELETE", kRequestsPath, TakeEnd},
    {"GET", kHistoryPath, TakeHistory},
    {"GET", kDumpsPath, TakeDumpList},
    {"GET", kDumpPath, TakeDump},
    {"GET", kBinariesPath, TakeBinary},
    {"GET", kPprofPath, TakePprof},
    {"GET", kHealthPath, TakeNothing<HealthRequest>},
    {"GET", kMetricsPath, TakeNothing<MetricsRequest>},
};

}  // namespace

absl::StatusOr<Request> ParseRequest(const Call& call) {
  for (const Route& route : kRoutes) {
    absl::string_view name = call.path;
    if (!absl::ConsumePrefix(&name, route.path) || name.empty() == (route.path.back() == '/'))
      continue;
    // Load balancers ask for the health with HEAD.
    if (call.method != route.method && !(call.method == "HEAD" && call.path == kHealthPath)) {
      return absl::InvalidArgumentError(
          absl::StrCat(route.path, " takes the method ", route.method));
    }
    Parameters in(call.query);
    Request request = route.take(in, name);
    RETURN_IF_ERROR(in.Finish());
    return request;
  }
  return absl::NotFoundError("there is no such route. Try /v1/health");
}

absl::StatusOr<Labels> ParseLabels(const std::vector<std::string>& texts) {
  Labels labels;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat("\"", text, "\" is not KEY=VALUE"));
    }
    labels[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return labels;
}

}  // namespace wideprof::api
