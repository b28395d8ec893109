#include "userspace/fleet/collect/forwarder.h"

#include <algorithm>
#include <cmath>

#include "exporters/dump/reader.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kLookIntervalNs = 100 * kMillisecondNs;
constexpr size_t kMaxWaitingDumps = 50'000;
constexpr size_t kMaxAwaitedBinaries = 8;
// Dumps wait on the disk until the quickest receiver is down to this.
constexpr size_t kQueuedBytes = 16 << 20;

}  // namespace

absl::StatusOr<std::unique_ptr<Forwarder>> Forwarder::Start(Parts parts) {
  std::unique_ptr<Forwarder> self(new Forwarder(std::move(parts)));
  const CollectConfig& config = self->parts_.config;
  ASSIGN_OR_RETURN(self->loop_, EventLoop::Create());
  for (const push::Receiver& receiver : config.forwards) {
    const auto on_notice = [log = self->parts_.log](absl::string_view text) {
      log(absl::StrCat("forwarding: ", text));
    };
    const push::PushOptions options = {
        .request_limit_ns = config.timeout_ns,
        .retry_limit_ns = self->parts_.is_once ? 0 : config.max_backoff_ns,
        .on_notice = on_notice};
    ASSIGN_OR_RETURN(self->pushers_.emplace_back(),
                     push::Pusher::Create(*self->loop_, receiver, options));
  }
  self->counts_.resize(config.forwards.size());
  self->thread_ =
      std::jthread([self = self.get()](const std::stop_token& stop) { self->Run(stop); });
  return self;
}

void Forwarder::Add(const Delivery& delivery, const Inspection& inspection) {
  // A receiver would add a campaign's samples to those of the same time from the spool.
  if (!delivery.campaign.empty() || !inspection.damage.ok() || inspection.tally.samples == 0)
    return;
  Waiting dump = {DumpIdOf(delivery.key), {}, MonotonicNs() + parts_.config.timeout_ns};
  for (const BinarySource& binary : inspection.unknown_binaries) {
    if (dump.missing_binaries.size() < kMaxAwaitedBinaries)
      dump.missing_binaries.push_back(binary.sha256);
  }
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() == kMaxWaitingDumps) {
    waiting_.erase(waiting_.begin());
    ++skipped_dumps_;
  }
  waiting_.emplace(MonotonicNs(), std::move(dump));
  is_idle_ = false;
}

std::optional<std::string> Forwarder::TakeReady() {
  const int64_t now_ns = MonotonicNs();
  while (true) {
    std::unique_lock lock(mutex_);
    if (waiting_.empty() || (waiting_.begin()->first > now_ns && !is_finishing_))
      return std::nullopt;
    Waiting dump = std::move(waiting_.extract(waiting_.begin()).mapped());
    if (is_finishing_ || dump.latest_ns < now_ns) return dump.id;
    lock.unlock();
    const auto has = [this](const std::string& sha256) { return parts_.intake.HasBinary(sha256); };
    if (std::ranges::all_of(dump.missing_binaries, has)) return dump.id;
    lock.lock();
    waiting_.emplace(now_ns + kSecondNs, std::move(dump));
  }
}

absl::StatusOr<Profile> Forwarder::Prepare(const std::string& id) const {
  ASSIGN_OR_RETURN(const Delivery delivery, parts_.intake.raw().DeliveryOf(id));
  ASSIGN_OR_RETURN(Dump dump, ReadDump(parts_.intake.raw().PathOf(id)));
  Profile& profile = dump.profile;
  RETURN_IF_ERROR(Symbolize(parts_.intake.symbol_sources(), parts_.runner, profile).status());
  profile.header.host.name = delivery.host;
  profile.header.start_unix_ns = delivery.OnOurClock(profile.header.start_unix_ns);
  for (const auto& [name, value] : delivery.labels) profile.header.host.labels[name] = value;
  for (Sample& sample : profile.samples)
    sample.weight =
        std::llround(std::min(static_cast<double>(sample.weight) * delivery.weight, 1e18));
  return std::move(profile);
}

void Forwarder::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const bool has_room = std::ranges::any_of(
        pushers_, [](const auto& each) { return each->queued_bytes() < kQueuedBytes; });
    const std::optional<std::string> id = has_room ? TakeReady() : std::nullopt;
    absl::StatusOr<Profile> profile = id ? Prepare(*id) : absl::NotFoundError("");
    for (const auto& pusher : pushers_) {
      if (profile.ok()) pusher->Add(*profile);
    }
    loop_->RunOnce(id ? 0 : MonotonicNs() + kLookIntervalNs);
    const std::scoped_lock lock(mutex_);
    skipped_dumps_ += id && !profile.ok() ? 1 : 0;
    std::ranges::transform(pushers_, counts_.begin(), &push::Pusher::counts);
    is_idle_ = waiting_.empty() && std::ranges::all_of(pushers_, &push::Pusher::idle);
  }
}

absl::Status Forwarder::Finish(const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    const std::scoped_lock lock(mutex_);
    is_finishing_ = true;
    if (!is_idle_) continue;
    for (const push::PushCounts& counts : counts_)
      RETURN_IF_ERROR(WithContext(counts.last_failure, "some profiles were not forwarded"));
    break;
  }
  return absl::OkStatus();
}

void Forwarder::AddMetrics(MetricsText& text) {
  const std::scoped_lock lock(mutex_);
  text.Family("collector_forwarded_samples_total", "Samples that a receiver took.", "receiver");
  for (size_t i = 0; i < counts_.size(); ++i) text.Value(i + 1, counts_[i].samples_sent);
  text.Family("collector_unforwarded_samples_total", "Samples that it never will.", "receiver");
  for (size_t i = 0; i < counts_.size(); ++i) text.Value(i + 1, counts_[i].samples_dropped);
  text.Family("collector_unforwarded_dumps_total", "Dumps that no receiver was offered.")
      .Value(skipped_dumps_);
}

}  // namespace wideprof::fleet
