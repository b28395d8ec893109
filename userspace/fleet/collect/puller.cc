#include "userspace/fleet/collect/puller.h"

#include <algorithm>

#include "gatekeeper/spool/upkeep.h"
#include "userspace/base/backoff.h"
#include "userspace/base/units.h"
#include "userspace/fleet/schedule/rounds.h"

namespace wideprof::fleet {
namespace {

constexpr uint32_t kTriesOfADamagedWindow = 3;

}  // namespace

void Puller::AddListedHosts() {
  for (const auto& [key, host] : core_.hosts.all()) {
    if (!core_.config.pulls || !host->is_listed) continue;
    const auto [pull, is_new] = pulls_.try_emplace(key);
    if (!is_new) continue;
    pull->second.host = host;
    Queue(pull->second);
  }
  StartTurns();
}

void Puller::Queue(Pull& pull) {
  // The table may have made a new record, if the host left the inventory and came back.
  const HostPointer host = core_.hosts.Find(pull.host->url);
  if (host == nullptr || !host->is_listed) {
    pulls_.erase(std::string(pull.host->url));
    return;
  }
  pull.host = host;
  // A host that pushes is listed for its labels, and is not expected to answer.
  if (!core_.is_once &&
      core_.hosts.HasPushedSince(host->name, UnixNs() - core_.config.max_backoff_ns)) {
    host->pull_error.clear();
    return QueueAt(MonotonicNs() + core_.config.pull_interval_ns, pull);
  }
  pull.was_failing = host->pull_failures > 0;
  (pull.was_failing ? failing_ : healthy_).push_back(&pull);
}

void Puller::QueueAt(int64_t time_ns, Pull& pull) {
  pull.timer = core_.loop.At(time_ns, [this, &pull] {
    Queue(pull);
    StartTurns();
  });
}

void Puller::StartTurns() {
  // Dead hosts hold their places for a whole timeout, so they get a quarter of them at most.
  const size_t max_failing = (core_.config.max_pulls + 3) / 4;
  while (running_ < core_.config.max_pulls) {
    auto& queue = !failing_.empty() && running_failing_ < max_failing ? failing_ : healthy_;
    if (queue.empty()) return;
    Pull& pull = *queue.front();
    queue.pop_front();
    ++running_;
    running_failing_ += pull.was_failing ? 1 : 0;
    const SpoolCursor after = pull.host->cursor;
    core_.List(pull.host, {after == SpoolCursor() ? "" : after.ToString(), kWindowsListed},
               [this, &pull, after](auto listing) { OnListing(pull, after, std::move(listing)); });
  }
}

void Puller::OnListing(Pull& pull, const SpoolCursor& asked_after,
                       absl::StatusOr<Listing> listing) {
  if (!listing.ok()) return EndTurn(pull, listing.status());
  SpoolCursor& cursor = pull.host->cursor;
  // It has turned out to be a host that we knew at another address.
  if (cursor != asked_after) return EndTurn(pull, absl::OkStatus(), true);
  const uint64_t before_first =
      listing->windows.empty() ? listing->next.sequence : listing->windows[0].cursor.sequence - 1;
  if (cursor == SpoolCursor()) {
    cursor = {listing->next.epoch, before_first};
  } else if (listing->is_restarted) {
    cursor = {listing->next.epoch, cursor.epoch == listing->next.epoch ? before_first : 0};
  } else if (cursor.epoch != listing->next.epoch || before_first < cursor.sequence) {
    return EndTurn(pull,
                   absl::DataLossError("it lists dumps from before the cursor that it was given"));
  }
  pull.listing = *std::move(listing);
  pull.next_window = 0;
  FetchNext(pull);
}

bool Puller::WasCountedByRounds(const Pull& pull, const SpoolWindow& window) const {
  const int64_t middle_ns =
      window.start_unix_ns + window.duration_ns / 2 - pull.host->clock_skew_s * kSecondNs;
  return std::ranges::any_of(core_.rounds_only, [&](const RoundsOnlySpan& span) {
    return middle_ns >= span.from_unix_ns && middle_ns < span.until_unix_ns &&
           std::ranges::find_first_of(span.events, pull.listing.events) != span.events.end();
  });
}

void Puller::Pass(Pull& pull, bool is_missed) {
  const SpoolCursor& window = pull.listing.windows[pull.next_window++].cursor;
  core_.NoteGap(*pull.host,
                {pull.host->cursor.sequence + 1, window.sequence - (is_missed ? 0 : 1)});
  pull.host->cursor = window;
  pull.tries_of_window = 0;
  ++pull.backlog_windows;
}

void Puller::FetchNext(Pull& pull) {
  HostRecord& host = *pull.host;
  const std::vector<SpoolWindow>& windows = pull.listing.windows;
  while (pull.next_window < windows.size() && WasCountedByRounds(pull, windows[pull.next_window]))
    Pass(pull, false);
  if (host.host_id != pull.listing.host_id) return EndTurn(pull, absl::OkStatus());
  if (pull.next_window == windows.size()) {
    core_.NoteGap(host, {host.cursor.sequence + 1, pull.listing.next.sequence});
    host.cursor = pull.listing.next;
    return EndTurn(pull, absl::OkStatus(), pull.listing.has_more);
  }
  const SpoolWindow& window = windows[pull.next_window];
  if (window.bytes > core_.config.max_dump_bytes) {
    const absl::Status status = absl::OutOfRangeError(
        absl::StrCat("its dump ", window.cursor.ToString(), " of ", FormatBytes(window.bytes),
                     " is skipped. Raise max_dump_size"));
    Pass(pull, true);
    return EndTurn(pull, status);
  }
  core_.requests.Get(host, api::DumpRequest{window.cursor.ToString()}, core_.config.max_dump_bytes,
                     [this, &pull](const auto& dump) { OnDump(pull, dump); });
}

void Puller::OnDump(Pull& pull, const absl::StatusOr<BodyPointer>& dump) {
  if (pull.host->host_id != pull.listing.host_id) return EndTurn(pull, absl::OkStatus());
  if (!dump.ok()) {
    const int http_status = client::HttpStatusOf(dump.status());
    // It expired after it was listed, or it is damaged on the host's disk.
    if (http_status != 404 &&
        (http_status != 500 || ++pull.tries_of_window < kTriesOfADamagedWindow))
      return EndTurn(pull, dump.status());
    Pass(pull, true);
    return FetchNext(pull);
  }
  const SpoolWindow& window = pull.listing.windows[pull.next_window];
  core_.OffLoop(
      [this, body = *dump,
       delivery = pull.host->DeliveryOf(window.cursor, window.start_unix_ns / kMillisecondNs)] {
        return core_.Store(delivery, *body, core_.intake.Inspect(body->bytes()));
      },
      [this, &pull, cursor = window.cursor.ToString()](const Receipt& receipt) {
        core_.Note(Road::kPull, *pull.host, receipt, cursor);
        if (!receipt.is_new.ok()) return EndTurn(pull, absl::OkStatus());
        const absl::Status& damage = receipt.inspection.damage;
        Pass(pull, !damage.ok());
        damage.ok() ? FetchNext(pull) : EndTurn(pull, damage);
      });
}

void Puller::EndTurn(Pull& pull, const absl::Status& status, bool has_more) {
  HostRecord& host = *pull.host;
  --running_;
  running_failing_ -= pull.was_failing ? 1 : 0;
  pull.listing = {};
  core_.NoteHealth(host, host.pull_error, status);
  host.pull_failures = status.ok() ? 0 : host.pull_failures + 1;
  core_.counts.failures[static_cast<int>(Road::kPull)] += status.ok() ? 0 : 1;

  // No spool holds more, so a host that claims to has to wait like the others.
  if (has_more && pull.backlog_windows < kMaxSpoolWindows) {
    Queue(pull);
  } else if (!core_.is_once) {
    pull.backlog_windows = 0;
    const int64_t interval_ns = core_.config.pull_interval_ns;
    const int64_t now_ns = MonotonicNs();
    // Each host has its own moment of the interval, which spreads the load.
    const int64_t wait_ns =
        status.ok()
            ? interval_ns - static_cast<int64_t>((Draw(0, 0, host.url) / 2 + now_ns) % interval_ns)
            : BackoffNs(host.pull_failures, interval_ns,
                        std::max(interval_ns, core_.config.max_backoff_ns),
                        Draw(0, now_ns, host.url));
    QueueAt(now_ns + wait_ns, pull);
  }
  StartTurns();
}

}  // namespace wideprof::fleet
