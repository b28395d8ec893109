#include "userspace/fleet/collect/profiler.h"

#include <algorithm>

namespace wideprof::fleet {
namespace {

using Purpose = ProfileOrder::Purpose;

// The wall clock may step meanwhile.
constexpr int64_t kMaxSleepNs = 10 * kSecondNs;

Road RoadOf(const ProfileOrder& order) {
  return order.purpose == Purpose::kCampaign ? Road::kCampaign : Road::kRound;
}

bool Holds(const std::vector<std::string>& events, const std::string& event) {
  return std::ranges::count(events, event) != 0;
}

// A dump lasts a little longer than was asked, or less if its daemon was stopped.
absl::StatusOr<double> WeightOf(const ProfileOrder& order, const client::Tally& tally) {
  if (order.purpose != Purpose::kRound) return order.weight;
  const double ratio = static_cast<double>(tally.totals.duration_ns) /
                       static_cast<double>(*order.request.duration_ns);
  if (ratio < 0.5) return absl::DataLossError("its profile is much shorter than was asked");
  return order.weight / ratio;
}

}  // namespace

std::vector<Candidate> Profiler::Candidates() const {
  std::vector<Candidate> candidates;
  for (const auto& [key, host] : core_.hosts.all()) {
    if (host->is_listed) candidates.push_back({host->url, host->profile_failures, &host->labels});
  }
  return candidates;
}

void Profiler::Start() {
  if (core_.is_once) schedule_.PlanOnce(UnixNs(), [this] { return Candidates(); });
  Work();
}

void Profiler::WakeAt(int64_t unix_ns) {
  timer_ = core_.loop.At(MonotonicNs() + std::clamp<int64_t>(unix_ns - UnixNs(), 0, kMaxSleepNs),
                         [this] { Work(); });
}

void Profiler::Work() {
  std::vector<ProfileOrder> due = schedule_.TakeDue(UnixNs(), [this] { return Candidates(); });
  WakeAt(schedule_.next_ns());
  for (ProfileOrder& order : due) {
    HostPointer host = core_.hosts.Find(order.url);
    Begin(std::make_shared<Visit>(std::move(order), std::move(host)));
  }
}

void Profiler::Begin(const VisitPointer& visit) {
  const ProfileOrder& order = visit->order;
  if (visit->host == nullptr || !visit->host->is_listed || core_.intake.raw().Has(order.key))
    return Finish(*visit, ProfileOutcome::kNotNeeded);
  if (order.purpose == Purpose::kProbe) return Record(visit);
  core_.List(visit->host, {.limit = 1},
             [this, visit](const auto& listing) { OnListing(visit, listing); });
}

void Profiler::OnListing(const VisitPointer& visit, const absl::StatusOr<Listing>& listing) {
  // Without the right to read, its spool is nothing to us.
  if (client::HttpStatusOf(listing.status()) == 403) return Record(visit);
  // A second name of one host.
  if (absl::IsAlreadyExists(listing.status())) {
    core_.NoteHealth(*visit->host, visit->host->profile_error, listing.status());
    return Finish(*visit, ProfileOutcome::kNotNeeded);
  }
  if (!listing.ok()) return Finish(*visit, ProfileOutcome::kFailed, listing.status());
  if (visit->order.purpose == Purpose::kRound &&
      (core_.config.pulls || (listing->pushes && core_.config.receive.listen))) {
    visit->spooled_events = listing->events;
  }
  if (!Holds(visit->spooled_events, visit->order.request.events[0])) return Record(visit);
  Finish(*visit, ProfileOutcome::kNotNeeded);
}

void Profiler::Record(const VisitPointer& visit) {
  const auto on_end = [this, visit](const absl::StatusOr<BodyPointer>& dump) {
    const Purpose purpose = visit->order.purpose;
    if (purpose == Purpose::kCampaign && client::HttpStatusOf(dump.status()) == 404)
      return Finish(*visit, ProfileOutcome::kNotNeeded);
    if (!dump.ok()) return Finish(*visit, ProfileOutcome::kFailed, dump.status());
    visit->host->last_contact_unix_ns = UnixNs();
    purpose == Purpose::kProbe ? Finish(*visit, ProfileOutcome::kSucceeded) : Keep(visit, *dump);
  };
  core_.requests.Get(*visit->host, visit->order.request, core_.config.max_dump_bytes, on_end);
}

void Profiler::Keep(const VisitPointer& visit, const BodyPointer& dump) {
  Delivery delivery = visit->host->DeliveryOf(visit->order.key);
  delivery.campaign = visit->order.campaign;
  delivery.has_spare_counters =
      visit->order.purpose == Purpose::kRound &&
      (!visit->spooled_events.empty() ||
       visit->order.request.events[0] != core_.config.rounds.events[0].name);
  // Nothing: the spool has this event, under the name that the daemon has for it.
  const auto store = [this, visit, dump, delivery]() -> absl::StatusOr<std::optional<Receipt>> {
    Inspection inspection = core_.intake.Inspect(dump->bytes());
    RETURN_IF_ERROR(inspection.damage);
    for (const Event& event : inspection.tally.header->events) {
      if (Holds(visit->spooled_events, event.name)) return std::nullopt;
    }
    Delivery weighed = delivery;
    ASSIGN_OR_RETURN(weighed.weight, WeightOf(visit->order, inspection.tally));
    return core_.Store(weighed, *dump, std::move(inspection));
  };
  core_.OffLoop(store, [this, visit](const absl::StatusOr<std::optional<Receipt>>& receipt) {
    if (!receipt.ok()) return Finish(*visit, ProfileOutcome::kFailed, receipt.status());
    if (!*receipt) return Finish(*visit, ProfileOutcome::kNotNeeded);
    core_.Note(RoadOf(visit->order), *visit->host, **receipt, "");
    Finish(*visit,
           (*receipt)->is_new.ok() ? ProfileOutcome::kSucceeded : ProfileOutcome::kNotStored);
  });
}

void Profiler::Finish(Visit& visit, ProfileOutcome outcome, const absl::Status& failure) {
  if (outcome == ProfileOutcome::kSucceeded || outcome == ProfileOutcome::kFailed) {
    HostRecord& host = *visit.host;
    core_.NoteHealth(host, host.profile_error, failure);
    host.profile_failures = FailuresAfter(host.profile_failures, visit.order, outcome);
    core_.counts.failures[static_cast<int>(RoadOf(visit.order))] += failure.ok() ? 0 : 1;
  }
  const bool was_open = schedule_.breaker().is_open();
  schedule_.Finish(std::move(visit.order), outcome, UnixNs());
  if (schedule_.breaker().is_open() != was_open) {
    core_.log(was_open ? "probes succeed, so profiles are started again"
                       : "too many profiles fail, so none is started until probes succeed");
  }
  WakeAt(0);
}

}  // namespace wideprof::fleet
