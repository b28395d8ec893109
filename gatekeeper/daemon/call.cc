#include "gatekeeper/daemon/call.h"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

// A client's text, so that it can neither forge a field nor fill the log.
std::string Quoted(absl::string_view text) {
  constexpr size_t kMaxBytes = 400;
  return absl::StrCat(
      "\"", absl::StrReplaceAll(text.substr(0, kMaxBytes), {{"\\", "\\\\"}, {"\"", "\\\""}}),
      text.size() > kMaxBytes ? "...\"" : "\"");
}

}  // namespace

void Log(absl::string_view text) {
  std::fputs(absl::StrCat("wideprofd: ", Printable(text), "\n").c_str(), stderr);
}

Call::Call(Core& core, const http::Request& request, Caller caller, const std::string& who,
           http::Exchange exchange)
    : core_(core), caller_(std::move(caller)), exchange_(std::move(exchange)) {
  if (request.door == http::Door::kMetrics) return;
  const api::Call& call = request.call;
  description_ =
      absl::StrCat("caller=", Quoted(who), " request=",
                   Quoted(absl::StrCat(call.method, " ", call.path, call.query.empty() ? "" : "?",
                                       absl::StrJoin(call.query, "&", absl::PairFormatter("=")))));
}

void Call::Audit(int status, absl::string_view outcome) {
  if (std::exchange(audited_status_, status) == status) return;
  ++core_.requests.by_status[status];
  if (description_.empty()) return;
  Log(absl::StrCat(
      "audit ", absl::FormatTime("time=%Y-%m-%dT%H:%M:%SZ ", absl::Now(), absl::UTCTimeZone()),
      description_, " status=", status, outcome.empty() ? "" : " outcome=" + Quoted(outcome)));
}

void Call::Respond(const api::Response& response) {
  Audit(response.status, "");
  exchange_.Respond(response);
}

void Call::Fail(const absl::Status& failure) {
  const std::optional<Refusal> refusal = RefusalOf(failure);
  if (refusal) ++core_.requests.refusals_by_limit[refusal->limit];
  const api::Response response =
      api::ToResponse(failure, refusal ? refusal->retry_after_s * kSecondNs : 0);
  Audit(response.status, failure.message());
  exchange_.Respond(response);
}

}  // namespace wideprof
