#include "userspace/fleet/collect/daemon_requests.h"

#include "userspace/base/units.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kNsPerByte = kSecondNs / (256 << 10);
// A daemon takes 25 connections a second from one address, and 50 at once.
constexpr int64_t kPaceNs = 45 * kMillisecondNs;
constexpr int64_t kBurstNs = 30 * kPaceNs;

}  // namespace

void DaemonRequests::Stream(HostRecord& host, const api::Request& request,
                            std::function<absl::Status(absl::string_view)> on_bytes,
                            std::function<void(absl::Status)> on_end) {
  const auto* profile = std::get_if<api::ProfileRequest>(&request);
  const auto place = running_.insert(
      running_.end(), {host.url,
                       api::ToCall(request),
                       {nullptr, std::move(on_bytes), std::move(on_end)},
                       config_.timeout_ns + (profile == nullptr ? 0 : *profile->duration_ns)});
  host.paced_until_ns = std::max(host.paced_until_ns, MonotonicNs()) + kPaceNs;
  place->timer = loop_.At(host.paced_until_ns - kBurstNs, [this, place] { Start(place); });
}

void DaemonRequests::Get(HostRecord& host, const api::Request& request, uint64_t max_bytes,
                         std::function<void(absl::StatusOr<BodyPointer>)> on_end) {
  const auto body = std::make_shared<Body>(max_bytes);
  Stream(
      host, request, [body](absl::string_view piece) { return body->Append(piece); },
      [body, on_end = std::move(on_end)](const absl::Status& status) {
        status.ok() ? on_end(body) : on_end(status);
      });
}

void DaemonRequests::Start(Place place) {
  const auto on_bytes = [place](absl::string_view piece) {
    place->allowed_ns += static_cast<int64_t>(piece.size()) * kNsPerByte;
    return place->receiver.on_bytes(piece);
  };
  auto transfer = client_.Start(
      {.url = place->url, .credentials = config_.credentials}, place->call,
      {nullptr, on_bytes, [this, place](const absl::Status& status) { End(place, status); }});
  if (!transfer.ok()) return End(place, transfer.status());
  place->transfer = *std::move(transfer);
  place->start_ns = MonotonicNs();
  WatchDeadline(place);
}

void DaemonRequests::WatchDeadline(Place place) {
  if (MonotonicNs() < place->start_ns + place->allowed_ns) {
    place->timer =
        loop_.At(place->start_ns + place->allowed_ns, [this, place] { WatchDeadline(place); });
    return;
  }
  End(place, absl::DeadlineExceededError(absl::StrCat(place->url, " did not finish its answer in ",
                                                      FormatDurationNs(place->allowed_ns))));
}

void DaemonRequests::End(Place place, const absl::Status& status) {
  const auto on_end = std::move(place->receiver.on_end);
  running_.erase(place);
  on_end(status);
}

}  // namespace wideprof::fleet
