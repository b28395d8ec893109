// The client's half of requests.h.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "gatekeeper/api/requests.h"

namespace wideprof::api {
namespace {

// Each call adds a parameter, unless its value is absent or empty.
class CallBuilder {
 public:
  CallBuilder(std::string method, std::string path) : call_{std::move(method), std::move(path)} {}

  CallBuilder& Text(const char* name, absl::string_view text) {
    if (!text.empty()) call_.query.emplace_back(name, text);
    return *this;
  }
  CallBuilder& Switch(const char* name, bool is_on) { return Text(name, is_on ? "1" : ""); }
  CallBuilder& Number(const char* name, std::optional<int64_t> number) {
    return Text(name, number ? absl::StrCat(*number) : "");
  }
  CallBuilder& Duration(const char* name, std::optional<int64_t> ns) {
    return Text(name, ns ? absl::FormatDuration(absl::Nanoseconds(*ns)) : "");
  }
  CallBuilder& Time(const char* name, std::optional<int64_t> ns) {
    return Text(name, ns ? absl::StrFormat("%d.%09d", *ns / kSecondNs, *ns % kSecondNs) : "");
  }
  CallBuilder& Labelled(const Labels& labels) {
    for (const auto& [key, value] : labels) Text("label", absl::StrCat(key, "=", value));
    return *this;
  }
  CallBuilder& Target(const TargetRequest& target) {
    Switch("all", target.whole_machine).Text("pid", absl::StrJoin(target.pids, ","));
    Number("tid", target.tid)
        .Number("uid", target.uid)
        .Text("cpu", absl::StrJoin(target.cpus, ","));
    return Text("cgroup", target.cgroup)
        .Text("unit", target.unit)
        .Text("container", target.container);
  }
  CallBuilder& WhatToSample(const ProfileRequest& request) {
    return Number("frequency", request.frequency_hz)
        .Text("period", request.period == 0 ? "" : absl::StrCat(request.period))
        .Text("events", absl::StrJoin(request.events, ","))
        .Labelled(request.labels)
        .Target(request.target);
  }
  Call Done() { return std::move(call_); }

 private:
  Call call_;
};

Call Build(const PprofRequest& request) {
  return CallBuilder("GET", kPprofPath)
      .Number("seconds", request.profile.duration_ns.value_or(0) / kSecondNs)
      .WhatToSample(request.profile)
      .Switch("raw", request.raw)
      .Done();
}

Call Build(const ProfileRequest& request) {
  return CallBuilder("POST", kProfilePath)
      .Duration("duration", request.duration_ns)
      .WhatToSample(request)
      .Switch("command", request.is_command)
      .Duration("window", request.window_ns)
      .Done();
}

Call Build(const StatRequest& request) {
  return CallBuilder("POST", kStatPath)
      .Duration("duration", request.duration_ns)
      .Duration("interval", request.interval_ns)
      .Text("by", request.by)
      .Target(request.target)
      .Switch("command", request.is_command)
      .Done();
}

Call Build(const HistoryRequest& request) {
  return CallBuilder("GET", kHistoryPath)
      .Time("from", request.from_unix_ns)
      .Time("to", request.to_unix_ns)
      .Duration("last", request.last_ns)
      .Text("events", absl::StrJoin(request.events, ","))
      .Labelled(request.labels)
      .Target(request.target)
      .Done();
}

Call Build(const DumpListRequest& request) {
  return CallBuilder("GET", kDumpsPath)
      .Text("after", request.after)
      .Number("limit", request.limit)
      .Done();
}

Call Build(const BinaryRequest& request) {
  return CallBuilder("GET", kBinariesPath + request.sha256).Text("dump", request.dump).Done();
}

Call Build(const EndRequest& request) { return {"DELETE", kRequestsPath + request.request_id}; }
Call Build(const DumpRequest& request) { return {"GET", kDumpPath + request.cursor}; }
Call Build(const HealthRequest& /*request*/) { return {"GET", kHealthPath}; }
Call Build(const MetricsRequest& /*request*/) { return {"GET", kMetricsPath}; }

}  // namespace

Call ToCall(const Request& request) {
  return std::visit([](const auto& typed) { return Build(typed); }, request);
}

}  // namespace wideprof::api
