#include "gatekeeper/daemon/live_requests.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gatekeeper/daemon/task_lookup.h"
#include "gatekeeper/policy/access.h"

namespace wideprof {
namespace {

// Lets the kernel pass over other users' tasks before it walks their stacks. This only saves
// work: every sample is still judged by the visibility.
void NarrowToOwnUser(const Visibility& visibility, Target& target) {
  if (!visibility.everything && visibility.granted_uids.empty() &&
      visibility.granted_cgroups.empty() && !target.uid) {
    target.uid = visibility.own_uid;
  }
}

bool IsStillListed(const DaemonConfig& config, const Caller::Remote& remote) {
  return std::ranges::any_of(config.remote.clients, [&remote](const RemoteClient& client) {
    return client.name == remote.name && client.rights.profile;
  });
}

}  // namespace

void LiveRequests::Handle(Call call, const api::ProfileRequest& request) {
  AdmitProfile(std::move(call), request, std::nullopt);
}

void LiveRequests::Handle(Call call, const api::PprofRequest& request) {
  AdmitProfile(std::move(call), request.profile, GatheredDump{.raw = request.raw});
}

void LiveRequests::AdmitProfile(Call call, const api::ProfileRequest& request,
                                std::optional<GatheredDump> gathered) {
  // Before the events' names are looked at, so that only those with some access get that far.
  const absl::Status access =
      Authorize(core_.config, call.caller(), Action::kLive, request.target).status();
  if (!access.ok()) return call.Fail(access);
  const auto asked = ResolveEvents(request.events, request.frequency_hz, request.period);
  if (!asked.ok()) return call.Fail(asked.status());
  // The default rate gives way to a lower limit.
  const bool is_default_rate = request.frequency_hz == api::ProfileRequest().frequency_hz;
  Demand demand = {.frequency_hz = is_default_rate ? 0 : request.frequency_hz,
                   .period = static_cast<uint64_t>(request.period),
                   .duration_ns = request.duration_ns.value_or(0)};
  for (const SampledEvent& event : *asked) demand.events.push_back(KindOfEvent(event.attributes));
  const auto start = [this, request](
                         const Ticket& ticket,
                         Permit permit) -> absl::StatusOr<std::unique_ptr<Measurement>> {
    ASSIGN_OR_RETURN(auto events,
                     ResolveEvents(request.events, ticket.frequency_hz, request.period));
    return StartProfile(core_, request, std::move(events), std::move(permit));
  };
  Admit(std::move(call), {request.target, request.is_command, demand, start, std::move(gathered)});
}

void LiveRequests::Handle(Call call, const api::StatRequest& request) {
  const auto start = [this, request](const Ticket&, Permit permit) {
    return StartStat(core_, request, std::move(permit));
  };
  Admit(std::move(call), {request.target,
                          request.is_command,
                          {.duration_ns = request.duration_ns.value_or(0)},
                          start});
}

void LiveRequests::Admit(Call call, const Wish& wish) {
  const absl::StatusOr<Visibility> visibility =
      Authorize(core_.config, call.caller(), Action::kLive, wish.target);
  if (!visibility.ok()) return call.Fail(visibility.status());
  const absl::StatusOr<Ticket> ticket =
      core_.ledger.Admit(core_.config.limits, call.caller(), wish.demand, MonotonicNs());
  if (!ticket.ok()) return call.Fail(ticket.status());

  const auto live = std::make_shared<Live>(++last_id_, std::move(call), wish.target, *visibility,
                                           *ticket, wish.gathered);
  requests_.push_back(live);
  live->call.exchange().OnVanished([live = live.get()] { live->is_dropped = true; });
  LookUpTasks(core_, live->call.caller(), live->visibility, wish.target,
              [this, live, wish](const absl::StatusOr<Target>& ours) {
                absl::Status status = ours.status();
                if (live->is_dropped)
                  status = absl::UnavailableError("it was ended before it began");
                if (status.ok()) status = Begin(*live, wish, *ours);
                if (status.ok()) return;
                live->is_dropped = true;
                live->call.Fail(status);
              });
}

absl::Status LiveRequests::Begin(Live& live, const Wish& wish, Target target) {
  NarrowToOwnUser(live.visibility, target);
  const std::string asked =
      wish.is_command ? "the command and its descendants" : wish.target.Describe();
  const bool names_tasks = !wish.target.pids.empty() || wish.target.tid;
  // Tasks that were named have been checked, so there is nothing to qualify.
  target.description = names_tasks ? asked : DescribeTarget(asked, live.visibility);
  api::Grant grant = {absl::StrCat(live.id), target.description};
  const auto write = [&live](absl::string_view bytes) {
    live.gathered ? absl::StrAppend(&live.gathered->bytes, bytes)
                  : live.call.exchange().Write(bytes);
  };
  ASSIGN_OR_RETURN(live.measurement, wish.start(live.ticket, {std::move(target), live.visibility,
                                                              live.call.caller().is_root, write}));
  if (live.ticket.duration_ns != 0) {
    grant.duration_ns = live.ticket.duration_ns;
    live.end_ns = MonotonicNs() + live.ticket.duration_ns;
  }
  grant.notices = live.measurement->notices();
  if (!wish.demand.events.empty() && wish.demand.period == 0)
    grant.frequency_hz = live.ticket.frequency_hz;
  api::Headers headers = api::ToHeaders(grant);
  headers.emplace_back("Content-Type", live.measurement->content_type());
  live.call.Audit(200, absl::StrCat("request ", grant.request_id, ": ", grant.target));
  if (!live.gathered) live.call.exchange().Begin(200, headers);
  return absl::OkStatus();
}

void LiveRequests::Handle(Call call, const api::EndRequest& request) {
  // An account can be several uids, so both must match. Another's request looks like none at all.
  const auto live = std::ranges::find_if(requests_, [&](const std::shared_ptr<Live>& each) {
    const Caller& owner = each->call.caller();
    return absl::StrCat(each->id) == request.request_id &&
           (call.caller().is_root || (owner.account == call.caller().account &&
                                      owner.uid == call.caller().uid && !owner.is_root));
  });
  if (live == requests_.end()) {
    return call.Fail(absl::NotFoundError(absl::StrCat("you have no request ", request.request_id)));
  }
  End(**live);
  call.Respond({.body = "ended\n"});
}

void LiveRequests::End(Live& live) {
  live.end_ns = INT64_MAX;
  // The time that its binaries take to hash is not the client's to pay for.
  core_.ledger.Finish(live.ticket, MonotonicNs());
  if (live.measurement) {
    live.measurement->End();
  } else {
    live.is_dropped = true;
  }
}

void LiveRequests::Finish(Live& live) {
  live.is_dropped = true;
  if (!live.gathered) return live.call.exchange().End();
  live.call.exchange().OnVanished([] {});
  stored_.AnswerWithPprof(std::move(live.call), *live.gathered);
}

void LiveRequests::Work() {
  requests_.remove_if([this](const std::shared_ptr<Live>& live) {
    if (!live->is_dropped && live->measurement) {
      if (MonotonicNs() >= live->end_ns) End(*live);
      live->measurement->Work();
      if (live->gathered && live->gathered->is_full() && live->end_ns != INT64_MAX) {
        live->gathered->ended_early = true;
        End(*live);
      }
      if (live->measurement->is_done()) Finish(*live);
    }
    if (live->is_dropped) core_.ledger.Finish(live->ticket, MonotonicNs());
    return live->is_dropped;
  });
}

int64_t LiveRequests::next_work_ns() const {
  int64_t next_ns = INT64_MAX;
  for (const auto& live : requests_) {
    if (live->measurement)
      next_ns = std::min({next_ns, live->end_ns, live->measurement->next_work_ns()});
  }
  return next_ns;
}

void LiveRequests::EndRevoked() {
  for (const auto& live : requests_) {
    const Caller& caller = live->call.caller();
    const absl::StatusOr<Visibility> now =
        Authorize(core_.config, caller, Action::kLive, live->target);
    if (!now.ok() || *now != live->visibility ||
        (caller.remote && !IsStillListed(core_.config, *caller.remote))) {
      Log(absl::StrCat("ending request ", live->id, ", whose access has changed"));
      End(*live);
    }
  }
}

void LiveRequests::EndAll() {
  for (const auto& live : requests_) End(*live);
}

}  // namespace wideprof
