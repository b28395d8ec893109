#include "gatekeeper/spool/history.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "exporters/dump/profile_writer.h"
#include "gatekeeper/spool/coverage.h"
#include "gatekeeper/spool/packing.h"
#include "gatekeeper/spool/thinning.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

constexpr size_t kChunkBytes = 1 << 20;
constexpr size_t kMaxCarriedNotices = 50;
constexpr size_t kMaxCgroups = 1000;  // as readers allow

// Passes every field to `use`, for both directions.
auto WithFields(auto& request, auto use) {
  auto& [folder, from, to, target, words, events, labels, visibility, dumps] = request;
  // Bindings stop the build when a field is added, which could otherwise be lost on the way.
  auto& [whole_machine, pids, tid, uid, cpus, cgroup, unit, container] = target;
  auto& [everything, kernel_stacks, own_uid, own_namespace, uids, cgroups] = visibility;
  return use(folder, from, to, words, events, labels, dumps, whole_machine, pids, tid, uid, cpus,
             cgroup, unit, container, everything, kernel_stacks, own_uid, own_namespace, uids,
             cgroups);
}

// A window that reaches into the range.
struct Source {
  absl::StatusOr<Dump> Read(const std::string& folder) {
    return unstored.empty() ? ReadWindow(folder, window) : ParseDump(unstored, "the open window");
  }

  SpoolWindow window;
  absl::string_view unstored;  // its bytes, if it is not in the folder
};

// In the order in which they were recorded, whatever the wall clock did.
absl::StatusOr<std::vector<Source>> FindSources(const HistoryRequest& request) {
  ASSIGN_OR_RETURN(const SpoolIndex index, ReadSpoolIndex(request.folder));
  std::vector<Source> sources;
  sources.reserve(index.windows.size());
  for (const SpoolWindow& window : index.windows) sources.push_back({window});
  for (const std::string& bytes : request.unstored_dumps) {
    const absl::StatusOr<Dump> dump = ParseDump(bytes, "");
    if (!dump.ok()) continue;  // it has no chunk yet
    const int64_t start_ns = dump->profile.header.start_unix_ns;
    const auto is_same = [&](const Source& other) {
      return other.window.start_unix_ns == start_ns;
    };
    if (std::ranges::any_of(sources, is_same)) continue;
    sources.push_back(
        {{.start_unix_ns = start_ns, .duration_ns = dump->profile.totals.duration_ns}, bytes});
  }
  const auto end_of = [](const Source& source) {
    return source.window.start_unix_ns + source.window.duration_ns;
  };
  const std::string held =
      sources.empty() ? "It is empty: is [continuous] enabled?"
                      : absl::StrCat("It reaches ", DescribeRange(sources[0].window.start_unix_ns,
                                                                  end_of(sources.back())));
  std::erase_if(sources, [&](const Source& source) {
    return std::max(source.window.start_unix_ns, request.from_unix_ns) >=
           std::min(end_of(source), request.to_unix_ns);
  });
  if (!sources.empty()) return sources;
  return absl::NotFoundError(absl::StrCat("the spool has nothing ",
                                          DescribeRange(request.from_unix_ns, request.to_unix_ns),
                                          ". ", held));
}

std::optional<EventId> FindEventIn(const std::vector<Event>& events, const Event& wanted) {
  const auto found = std::ranges::find_if(events, [&](const Event& event) {
    return event.name == wanted.name && event.unit == wanted.unit &&
           event.core_type == wanted.core_type;
  });
  return found == events.end() ? std::nullopt : std::optional<EventId>(found - events.begin());
}

// The host is as the newest window has it. Reads one window for each list of events.
absl::StatusOr<ProfileHeader> HeaderOf(const HistoryRequest& request,
                                       std::vector<Source>& sources) {
  std::optional<Host> host;
  std::vector<Event> events;
  absl::flat_hash_set<uint32_t> seen;
  int64_t start_ns = INT64_MAX;
  for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
    start_ns = std::min(start_ns, source->window.start_unix_ns);
    if (source->unstored.empty() && seen.contains(source->window.events_hash)) continue;
    const absl::StatusOr<Dump> dump = source->Read(request.folder);
    if (!dump.ok()) continue;
    if (source->unstored.empty()) seen.insert(source->window.events_hash);
    if (!host) host = dump->profile.header.host;
    for (const Event& event : dump->profile.header.events) {
      if (!FindEventIn(events, event)) events.push_back(event);
    }
  }
  if (!host) return absl::NotFoundError("the windows of that time are damaged, or have just gone");
  for (const std::string& name : request.events) {
    if (std::ranges::count(events, name, &Event::name) != 0) continue;
    const auto add_name = [](std::string* out, const Event& event) { *out += event.name; };
    return absl::NotFoundError(absl::StrCat("continuous mode did not record \"", Printable(name),
                                            "\" then, only ",
                                            absl::StrJoin(events, ", ", add_name)));
  }
  std::erase_if(events, [&](const Event& event) {
    return !request.events.empty() && !absl::c_linear_search(request.events, event.name);
  });
  host->labels.insert(request.labels.begin(), request.labels.end());
  return ProfileHeader{*std::move(host), std::max(start_ns, request.from_unix_ns),
                       request.target_words, std::move(events)};
}

uint64_t Scaled(uint64_t count, double share) {
  return std::llround(static_cast<long double>(count) * share);
}

void AddCounters(const std::vector<CounterTotal>& counters, double share,
                 std::vector<CounterTotal>& sums) {
  for (const CounterTotal& counter : counters) {
    auto sum = std::ranges::find_if(sums, [&](const CounterTotal& known) {
      return known.name == counter.name && known.core_type == counter.core_type;
    });
    if (sum == sums.end()) sum = sums.insert(sum, {counter.name, counter.core_type});
    sum->value += Scaled(counter.value, share);
    sum->enabled_ns += Scaled(counter.enabled_ns, share);
    sum->running_ns += Scaled(counter.running_ns, share);
  }
}

class History {
 public:
  History(const HistoryRequest& request, const ProfileHeader& header)
      : request_(request),
        header_(header),
        writer_(header, request.visibility.kernel_stacks),
        totals_{.unsampled = std::vector<Unsampled>(header.events.size())} {}

  absl::Status Add(Profile window, uint32_t thinning, ByteSink sink);
  absl::Status Finish(ByteSink sink);

 private:
  using EventMap = std::vector<std::optional<EventId>>;
  // Of one event's samples within the range.
  struct Tally {
    uint64_t all = 0;
    uint64_t kept = 0;
  };

  std::vector<Tally> KeepWanted(Profile& window, const EventMap& events) const;
  void AddFirings(const Unsampled& window, const Tally& tally, double share, Unsampled& sum);
  void AddMachineTotals(const Totals& window, double share, uint32_t thinning);
  void AddCgroups(const Totals& window, double share);
  // Rounds so that many small parts still add up.
  uint64_t PartOf(uint64_t count, double share);

  const HistoryRequest& request_;
  const ProfileHeader& header_;
  ProfileWriter writer_;
  Totals totals_;
  absl::flat_hash_map<std::string, size_t> cgroup_places_;  // in totals_.cgroups
  bool has_left_out_cgroups_ = false;
  std::vector<HeldPart> held_;
  double remainder_ = 0.5;
};

uint64_t History::PartOf(uint64_t count, double share) {
  if (share >= 1) return count;
  double whole = 0;
  if (count != 0) remainder_ = std::modf(static_cast<double>(count) * share + remainder_, &whole);
  return static_cast<uint64_t>(whole);
}

// This is where access is judged. It also puts times and events in the terms of our header.
std::vector<History::Tally> History::KeepWanted(Profile& window, const EventMap& events) const {
  const int64_t start_ns = window.header.start_unix_ns;
  const int64_t end_ns = start_ns + window.totals.duration_ns;
  // An edge that the range does not cut stays open, for what is stamped exactly on it.
  const int64_t from_us = request_.from_unix_ns > start_ns
                              ? (request_.from_unix_ns - start_ns + 999) / 1000
                              : INT64_MIN;
  const int64_t to_us =
      request_.to_unix_ns < end_ns ? (request_.to_unix_ns - start_ns + 999) / 1000 : INT64_MAX;
  const auto is_outside = [&](const auto& entry) {
    return entry.time_us < from_us || entry.time_us >= to_us;
  };
  std::erase_if(window.samples, is_outside);
  std::erase_if(window.gauges, is_outside);

  std::vector<char> is_wanted;
  is_wanted.reserve(window.threads.size());
  for (const Thread& thread : window.threads) {
    is_wanted.push_back(request_.visibility.Allows(thread) && request_.target.Matches(thread));
  }
  std::vector<Tally> tallies(events.size());
  for (const Sample& sample : window.samples) ++tallies[sample.event].all;
  std::erase_if(window.samples, [&](const Sample& sample) {
    return !is_wanted[sample.thread] || !events[sample.event] ||
           !request_.target.MatchesCpu(sample.cpu);
  });
  const int64_t shift_us = (start_ns - header_.start_unix_ns) / 1000;
  for (Sample& sample : window.samples) {
    ++tallies[sample.event].kept;
    sample.event = *events[sample.event];
    sample.time_us += shift_us;
  }
  for (Gauge& gauge : window.gauges) gauge.time_us += shift_us;
  return tallies;
}

// Nothing says when a firing was lost, or whose it was, so losses are shared out as the samples
// are.
void History::AddFirings(const Unsampled& window, const Tally& tally, double share,
                         Unsampled& sum) {
  sum.idle += PartOf(window.idle, share);
  sum.filtered += PartOf(window.filtered, share) + tally.all - tally.kept;
  const double kept = tally.all != 0 ? static_cast<double>(tally.kept) / tally.all
                                     : static_cast<double>(request_.visibility.everything);
  for (const auto& [reason, count] : window.lost) {
    const uint64_t in_range = PartOf(count, share);
    const uint64_t ours = PartOf(in_range, kept);
    if (ours != 0) sum.lost[reason] += ours;
    sum.filtered += in_range - ours;
  }
}

void History::AddMachineTotals(const Totals& window, double share, uint32_t thinning) {
  totals_.cost.bpf_ns += PartOf(window.cost.bpf_ns, share);
  totals_.cost.process_ns += PartOf(window.cost.process_ns, share);
  totals_.cost.stacks_finished_late += PartOf(window.cost.stacks_finished_late, share);
  AddCounters(window.counters, share, totals_.counters);
  for (const std::string& notice : window.notices) {
    if (totals_.notices.size() < kMaxCarriedNotices && notice != ThinningNotice(thinning) &&
        !absl::c_linear_search(totals_.notices, notice)) {
      totals_.notices.push_back(notice);
    }
  }
}

void History::AddCgroups(const Totals& window, double share) {
  for (const CgroupUsage& usage : window.cgroups) {
    // A cgroup's sum is of all its tasks, so it shows to those who may see one with no owner.
    if (!request_.visibility.Allows({.cgroup = usage.cgroup})) continue;
    if (totals_.cgroups.size() == kMaxCgroups && !cgroup_places_.contains(usage.cgroup)) {
      has_left_out_cgroups_ = true;
      continue;
    }
    const auto [place, is_new] = cgroup_places_.try_emplace(usage.cgroup, totals_.cgroups.size());
    if (is_new) totals_.cgroups.push_back({usage.cgroup});
    CgroupUsage& sum = totals_.cgroups[place->second];
    sum.cpu_ns += Scaled(usage.cpu_ns, share);
    AddCounters(usage.counters, share, sum.counters);
  }
}

absl::Status History::Add(Profile window, uint32_t thinning, ByteSink sink) {
  EventMap events;
  for (const Event& event : window.header.events) {
    events.push_back(FindEventIn(header_.events, event));
  }
  if (std::ranges::none_of(events, &std::optional<EventId>::has_value)) return absl::OkStatus();
  const int64_t start_ns = window.header.start_unix_ns;
  const HeldPart part = {std::max(start_ns, request_.from_unix_ns),
                         std::min(start_ns + window.totals.duration_ns, request_.to_unix_ns),
                         thinning};
  if (part.from_unix_ns >= part.to_unix_ns) return absl::OkStatus();
  held_.push_back(part);
  totals_.duration_ns = std::max(totals_.duration_ns, part.to_unix_ns - header_.start_unix_ns);

  const double share =
      static_cast<double>(part.to_unix_ns - part.from_unix_ns) / window.totals.duration_ns;
  const std::vector<Tally> tallies = KeepWanted(window, events);
  for (size_t i = 0; i < events.size(); ++i) {
    if (events[i]) {
      AddFirings(window.totals.unsampled[i], tallies[i], share, totals_.unsampled[*events[i]]);
    }
  }
  // These are about everybody's processes, and a notice may name one.
  if (request_.visibility.everything) AddMachineTotals(window.totals, share, thinning);
  AddCgroups(window.totals, share);

  writer_.Add(window);
  if (writer_.pending_bytes() < kChunkBytes && !writer_.tables_are_full()) return absl::OkStatus();
  return SendInPieces(writer_.TakeChunk(totals_), sink);
}

absl::Status History::Finish(ByteSink sink) {
  const std::vector<std::string> coverage =
      DescribeCoverage(std::move(held_), request_.from_unix_ns, request_.to_unix_ns);
  totals_.notices.insert(totals_.notices.begin(), coverage.begin(), coverage.end());
  if (has_left_out_cgroups_) {
    totals_.notices.push_back(absl::StrCat("only the first ", kMaxCgroups,
                                           " cgroups have counters here: ask for a shorter time"));
  }
  return SendInPieces(writer_.TakeLastChunk(totals_), sink);
}

}  // namespace

std::string HistoryRequest::Serialize() const {
  return WithFields(*this, [](const auto&... fields) { return Pack(fields...); });
}

absl::StatusOr<HistoryRequest> HistoryRequest::Parse(absl::string_view bytes) {
  HistoryRequest request;
  if (WithFields(request, [&](auto&... fields) { return Unpack(bytes, fields...); }))
    return request;
  return absl::InternalError("a request for history is garbled");
}

absl::Status WriteHistory(const HistoryRequest& request, ByteSink sink) {
  ASSIGN_OR_RETURN(std::vector<Source> sources, FindSources(request));
  ASSIGN_OR_RETURN(const ProfileHeader header, HeaderOf(request, sources));
  History history(request, header);
  for (Source& source : sources) {
    // One that is damaged, or has gone since it was listed, is named as missing.
    absl::StatusOr<Dump> dump = source.Read(request.folder);
    if (dump.ok())
      RETURN_IF_ERROR(history.Add(std::move(dump->profile), source.window.thinning, sink));
  }
  return history.Finish(sink);
}

}  // namespace wideprof
