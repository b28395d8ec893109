#include "gatekeeper/daemon/stored_requests.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "gatekeeper/policy/access.h"
#include "gatekeeper/spool/binaries.h"
#include "gatekeeper/spool/history.h"

namespace wideprof {
namespace {

constexpr int64_t kJobTimeLimitNs = 600 * kSecondNs;

// Streams what `produce` gives. A failure before its first byte becomes the response. The job's one
// reply is the HTTP status and the failure, for the audit log.
void Stream(JobContext& job, absl::FunctionRef<absl::Status(ByteSink)> produce) {
  http::ResponseWriter writer(std::move(job.files()[0]));
  bool has_begun = false;
  const absl::Status status = produce([&](absl::string_view bytes) {
    if (!std::exchange(has_begun, true)) {
      job.Reply(JobMessage(200));
      writer.Begin(200, {{"Content-Type", api::kBinaryType}});
    }
    return bytes.empty() || writer.Write(bytes) ? absl::OkStatus()
                                                : absl::CancelledError("the client has gone");
  });
  if (!has_begun) {
    const api::Response response = api::ToResponse(status);
    job.Reply(JobMessage(response.status, status.message()));
    writer.Respond(response);
  } else if (status.ok()) {
    writer.End();
  }
}

void HistoryJob(JobContext& job) {
  Stream(job, [&job](ByteSink sink) -> absl::Status {
    ASSIGN_OR_RETURN(const HistoryRequest request, HistoryRequest::Parse(job.request()));
    return WriteHistory(request, sink);
  });
}

void DumpJob(JobContext& job) {
  absl::string_view folder = job.request();
  const SpoolWindow window = *TakeJobMessageHead<SpoolWindow>(folder);
  Stream(job, [&](ByteSink sink) { return SendWindow(std::string(folder), window, sink); });
}

void BinaryJob(JobContext& job) {
  Stream(job, [&job](ByteSink sink) -> absl::Status {
    ASSIGN_OR_RETURN(const BinaryRequest request, BinaryRequest::Parse(job.request()));
    return SendBinary(request, sink);
  });
}

void PprofJob(JobContext& job) {
  Stream(job, [&job](ByteSink sink) { return AnswerPprofRequest(job, sink); });
}

absl::StatusOr<SpoolCursor> ParseOptionalCursor(const std::string& text) {
  return text.empty() ? SpoolCursor() : SpoolCursor::Parse(text);
}

std::string ToJson(const SpoolListing& listing, const Core& core) {
  const ContinuousConfig& continuous = core.config.continuous;
  nlohmann::ordered_json dumps = nlohmann::ordered_json::array();
  for (const SpoolWindow& window : listing.windows) {
    dumps.push_back({
        {"cursor", window.cursor.ToString()},
        {"start", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                                   absl::FromUnixNanos(window.start_unix_ns), absl::UTCTimeZone())},
        {"duration_s", static_cast<double>(window.duration_ns) / kSecondNs},
        {"bytes", window.bytes},
        {"thinning", window.thinning},
    });
  }
  nlohmann::ordered_json gaps = nlohmann::ordered_json::array();
  for (const SpoolGap& gap : listing.gaps)
    gaps.push_back({{"first", gap.first}, {"last", gap.last}});
  const nlohmann::ordered_json json = {
      {"host_id", core.spool->host_id()},
      {"now", UnixNs() / kSecondNs},
      {"events", continuous.enabled ? continuous.events : std::vector<std::string>()},
      {"pushes", !core.config.push.url.empty()},
      {"dumps", dumps},
      {"gaps", gaps},
      {"restarted", listing.is_foreign_epoch},
      {"next", listing.next.ToString()},
      {"more", listing.has_more},
  };
  return json.dump() + "\n";
}

}  // namespace

void StoredRequests::AnswerInJob(Call& call, JobFunction job,
                                 absl::FunctionRef<std::string()> make_request) {
  const absl::StatusOr<Ticket> ticket = core_.ledger.AdmitRead(core_.config.limits, call.caller());
  if (!ticket.ok()) return call.Fail(ticket.status());
  const auto finish = [this, ticket = *ticket] { core_.ledger.Finish(ticket, MonotonicNs()); };
  if (core_.request_jobs.full()) {
    finish();
    return call.Fail(absl::UnavailableError("the daemon is busy. Try again"));
  }
  const Fd response = call.exchange().Detach();
  const auto unaudited = std::make_shared<std::optional<Call>>(std::move(call));
  const auto audit = [unaudited](int status, absl::string_view outcome) {
    if (*unaudited) (*unaudited)->Audit(status, outcome);
    unaudited->reset();
  };
  const auto on_reply = [audit](absl::string_view reply) {
    const int status = *TakeJobMessageHead<int>(reply);
    audit(status, reply);
  };
  const auto on_end = [audit, finish](bool) {
    audit(500, "no response was sent");
    finish();
  };
  if (!response.valid() ||
      !core_.request_jobs.Start(
          {job, make_request(), {response.get()}, kJobTimeLimitNs, on_reply, on_end})) {
    on_end(false);
  }
}

void StoredRequests::Handle(Call call, const api::HistoryRequest& request) {
  const auto visibility = Authorize(core_.config, call.caller(), Action::kHistory, request.target);
  if (!visibility.ok()) return call.Fail(visibility.status());
  const int64_t now_ns = UnixNs();
  AnswerInJob(call, HistoryJob, [&] {
    return HistoryRequest{
        .folder = core_.spool->folder(),
        .from_unix_ns =
            request.last_ns ? now_ns - *request.last_ns : request.from_unix_ns.value_or(0),
        .to_unix_ns = std::min(now_ns, request.to_unix_ns.value_or(now_ns)),
        .target = request.target,
        .target_words = DescribeTarget(request.target.Describe(), *visibility),
        .events = request.events,
        .labels = request.labels,
        .visibility = *visibility,
        .unstored_dumps = continuous_.UnstoredDumps(),
    }
        .Serialize();
  });
}

void StoredRequests::Handle(Call call, const api::DumpListRequest& request) {
  absl::Status status = Authorize(core_.config, call.caller(), Action::kRawDumps, {}).status();
  const absl::StatusOr<SpoolCursor> after = ParseOptionalCursor(request.after);
  status.Update(after.status());
  if (!status.ok()) return call.Fail(status);
  call.Respond({.headers = {{"Content-Type", api::kJsonType}},
                .body = ToJson(core_.spool->index().ListAfter(*after, request.limit), core_)});
}

void StoredRequests::Handle(Call call, const api::DumpRequest& request) {
  absl::Status status = Authorize(core_.config, call.caller(), Action::kRawDumps, {}).status();
  const absl::StatusOr<SpoolCursor> cursor = SpoolCursor::Parse(request.cursor);
  status.Update(cursor.status());
  if (!status.ok()) return call.Fail(status);
  const absl::StatusOr<SpoolWindow> window = core_.spool->index().Find(*cursor);
  if (!window.ok()) return call.Fail(window.status());
  AnswerInJob(call, DumpJob, [&] { return JobMessage(*window, core_.spool->folder()); });
}

void StoredRequests::Handle(Call call, const api::BinaryRequest& request) {
  absl::Status status = Authorize(core_.config, call.caller(), Action::kFetchBinary, {}).status();
  const absl::StatusOr<SpoolCursor> hint = ParseOptionalCursor(request.dump);
  status.Update(hint.status());
  if (!status.ok()) return call.Fail(status);
  AnswerInJob(call, BinaryJob, [&] {
    return BinaryRequest{core_.spool->folder(), core_.binary_cache_folder, request.sha256, *hint}
        .Serialize();
  });
}

void StoredRequests::AnswerWithPprof(Call call, const GatheredDump& dump) {
  AnswerInJob(call, PprofJob, [&] {
    return MakePprofRequest(core_.config, call.caller(), core_.binary_cache_folder, dump);
  });
}

}  // namespace wideprof
