#include "userspace/profile/merge.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"

namespace wideprof {
namespace {

template <typename T>
void KeepIfEqual(T& merged, const T& other) {
  if (merged != other) merged = T();
}

// Returns the index of the element that is `same`, which is `fresh` appended if there is none.
template <typename T>
size_t FindOrAppend(std::vector<T>& list, const T& fresh, auto same) {
  const size_t index = std::find_if(list.begin(), list.end(), same) - list.begin();
  if (index == list.size()) list.push_back(fresh);
  return index;
}

class Merger {
 public:
  explicit Merger(const ProfileHeader& earliest) {
    merged_.header = earliest;
    merged_.header.events.clear();
  }

  void Add(Profile profile) {
    // A file that does not say when it was recorded is taken to start with the rest.
    if (profile.header.start_unix_ns == 0)
      profile.header.start_unix_ns = merged_.header.start_unix_ns;
    const int64_t shift_ns = profile.header.start_unix_ns - merged_.header.start_unix_ns;
    AddHeader(profile.header);
    AddTotals(profile.totals, shift_ns);
    const std::vector<EventId> events = AddEvents(profile);
    const std::vector<FrameId> frames = AddFrames(profile);

    const ThreadId first_thread = merged_.threads.size();
    std::move(profile.threads.begin(), profile.threads.end(), std::back_inserter(merged_.threads));
    const auto moved = [first = StackId(merged_.stack_nodes.size())](StackId stack) {
      return stack == kEmptyStack ? kEmptyStack : first + stack;
    };
    for (const StackNode& node : profile.stack_nodes) {
      merged_.stack_nodes.push_back({moved(node.caller), frames[node.frame]});
    }
    for (Sample sample : profile.samples) {
      sample.time_us += shift_ns / 1000;
      sample.thread += first_thread;
      sample.stack = moved(sample.stack);
      sample.event = events[sample.event];
      merged_.samples.push_back(sample);
    }
    for (Gauge& gauge : profile.gauges) {
      gauge.time_us += shift_ns / 1000;
      merged_.gauges.push_back(std::move(gauge));
    }
  }

  Profile Take() { return std::move(merged_); }

 private:
  void AddHeader(const ProfileHeader& header) {
    KeepIfEqual(merged_.header.target, header.target);
    Host& host = merged_.header.host;
    for (const auto fact : {&Host::name, &Host::kernel, &Host::kernel_build_id, &Host::architecture,
                            &Host::platform}) {
      KeepIfEqual(host.*fact, header.host.*fact);
    }
    KeepIfEqual(host.cpus, header.host.cpus);
    std::erase_if(host.labels, [&](const auto& label) {
      const auto other = header.host.labels.find(label.first);
      return other == header.host.labels.end() || other->second != label.second;
    });
  }

  void AddTotals(const Totals& totals, int64_t shift_ns) {
    Totals& sum = merged_.totals;
    sum.duration_ns = std::max(sum.duration_ns, shift_ns + totals.duration_ns);
    sum.cost.bpf_ns += totals.cost.bpf_ns;
    sum.cost.process_ns += totals.cost.process_ns;
    sum.cost.stacks_finished_late += totals.cost.stacks_finished_late;
    for (const std::string& notice : totals.notices) {
      FindOrAppend(sum.notices, notice, [&](const std::string& known) { return known == notice; });
    }
    sum.cgroups.insert(sum.cgroups.end(), totals.cgroups.begin(), totals.cgroups.end());
    for (const CounterTotal& counter : totals.counters) {
      const size_t index =
          FindOrAppend(sum.counters, {counter.name, counter.core_type}, [&](const auto& known) {
            return known.name == counter.name && known.core_type == counter.core_type;
          });
      sum.counters[index].value += counter.value;
      sum.counters[index].enabled_ns += counter.enabled_ns;
      sum.counters[index].running_ns += counter.running_ns;
    }
  }

  std::vector<EventId> AddEvents(const Profile& profile) {
    std::vector<EventId> ids;
    std::vector<Event>& events = merged_.header.events;
    for (const Event& event : profile.header.events) {
      const size_t id = FindOrAppend(events, event, [&](const Event& known) {
        return std::tie(known.name, known.unit, known.core_type) ==
               std::tie(event.name, event.unit, event.core_type);
      });
      KeepIfEqual(events[id].frequency_hz, event.frequency_hz);
      events[id].has_sample_counts &= event.has_sample_counts;
      merged_.totals.unsampled.resize(events.size());
      if (ids.size() < profile.totals.unsampled.size()) {
        const Unsampled& unsampled = profile.totals.unsampled[ids.size()];
        Unsampled& sum = merged_.totals.unsampled[id];
        sum.idle += unsampled.idle;
        sum.filtered += unsampled.filtered;
        for (const auto& [reason, count] : unsampled.lost) sum.lost[reason] += count;
      }
      ids.push_back(id);
    }
    return ids;
  }

  std::vector<FrameId> AddFrames(Profile& profile) {
    std::vector<BinaryId> binaries;
    for (Binary& binary : profile.binaries) {
      const bool hashed = !binary.sha256.empty();
      const auto [entry, added] = binary_ids_.try_emplace(
          {binary.kind, binary.sha256, hashed ? "" : binary.path, hashed ? "" : binary.build_id},
          merged_.binaries.size());
      if (added) merged_.binaries.push_back(std::move(binary));
      binaries.push_back(entry->second);
    }
    std::vector<FrameId> ids;
    for (Frame& frame : profile.frames) {
      frame.binary = binaries[frame.binary];
      // The offset of a frame that the host named may count from its function's start.
      std::string function = frame.locations.empty() ? "" : frame.locations[0].function.str();
      const auto [entry, added] = frame_ids_.try_emplace(
          {frame.binary, frame.offset, std::move(function)}, merged_.frames.size());
      const bool reused = !added && merged_.frames[entry->second] == frame;
      ids.push_back(reused ? entry->second : merged_.frames.size());
      if (!reused) merged_.frames.push_back(std::move(frame));
    }
    return ids;
  }

  Profile merged_;
  absl::flat_hash_map<std::tuple<Binary::Kind, std::string, std::string, std::string>, BinaryId>
      binary_ids_;
  absl::flat_hash_map<std::tuple<BinaryId, uint64_t, std::string>, FrameId> frame_ids_;
};

}  // namespace

Profile MergeProfiles(std::vector<Profile> profiles) {
  if (profiles.size() == 1) return std::move(profiles[0]);
  std::stable_sort(profiles.begin(), profiles.end(), [](const Profile& a, const Profile& b) {
    return std::pair(a.header.start_unix_ns == 0, a.header.start_unix_ns) <
           std::pair(b.header.start_unix_ns == 0, b.header.start_unix_ns);
  });
  Merger merger(profiles[0].header);
  for (Profile& profile : profiles) merger.Add(std::move(profile));
  return merger.Take();
}

}  // namespace wideprof
