#include "userspace/fleet/ingest/dump_translation.h"

#include <algorithm>
#include <cmath>

#include "userspace/fleet/ingest/dimensions.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kMinuteUs = 60'000'000;
constexpr size_t kPrefetchAhead = 8;

}  // namespace

void DumpTranslation::FindFrames(const DictionaryWriter& dictionary) {
  for (const Binary& binary : profile_.binaries) binaries_.push_back(dictionary.FindBinary(binary));
  frames_.reserve(profile_.frames.size());
  for (const Frame& frame : profile_.frames) {
    frames_.push_back(dictionary.FindFrame(
        FrameKey::Of(binaries_[frame.binary], profile_.binaries[frame.binary].kind, frame)));
  }
  FindOrigins();
}

void DumpTranslation::FindOrigins() {
  const std::vector<std::string> build_ids = MainBuildIds(profile_);
  using Text = absl::string_view;
  absl::flat_hash_map<std::tuple<EventId, Text, Text, Text, Text>, uint32_t> sources;
  absl::flat_hash_map<uint64_t, uint32_t> origins;
  origin_of_.reserve(profile_.samples.size());
  for (const Sample& sample : profile_.samples) {
    const uint64_t key =
        uint64_t{sample.thread} << 32 | sample.event << 8 | static_cast<int>(sample.end);
    const auto [origin, is_new] = origins.try_emplace(key, origins_.size());
    origin_of_.push_back(origin->second);
    if (!is_new) continue;
    const Thread& thread = profile_.threads[sample.thread];
    const std::string& build_id = build_ids[sample.thread];
    const auto [source, added] = sources.try_emplace(
        {sample.event, thread.process_name, thread.cgroup, thread.container, build_id},
        own_sources_.size());
    if (added) {
      own_sources_.push_back(SourceOfSamples(
          dump_.facts.source, profile_.header.events[sample.event], thread, build_id));
    }
    origins_.push_back({source->second, sample.thread, sample.end});
  }
}

void DumpTranslation::AddFrames(DictionaryWriter& dictionary, std::vector<Frame>& unnamed) {
  for (size_t i = 0; i < frames_.size(); ++i) {
    if (frames_[i] != kAbsent) continue;
    const Frame& frame = profile_.frames[i];
    const Binary& own = profile_.binaries[frame.binary];
    int32_t& binary = binaries_[frame.binary];
    if (binary == kAbsent) binary = dictionary.BinaryOf(own);
    const auto [id, added] = dictionary.AddFrame(FrameKey::Of(binary, own.kind, frame));
    frames_[i] = id;
    if (added) unnamed.emplace_back(frame).binary = binary;
  }
}

void DumpTranslation::AddRoots(DictionaryWriter& dictionary) {
  no_stack_frame_ = dictionary.NoStackFrame();
  std::vector<int32_t> sources;
  sources.reserve(own_sources_.size());
  for (Source& source : own_sources_) sources.push_back(dictionary.SourceOf(std::move(source)));
  for (Origin& origin : origins_) {
    origin.source = sources[origin.own_source];
    origin.root_frame =
        dictionary.RootFrameOf(profile_.threads[origin.thread].process_name, origin.end);
  }
}

int32_t DumpTranslation::LeafFrameOf(const Sample& sample) const {
  return sample.stack == kEmptyStack ? no_stack_frame_
                                     : frames_[profile_.stack_nodes[sample.stack].frame];
}

StackId DumpTranslation::CallerOf(const Sample& sample) const {
  return sample.stack == kEmptyStack ? kEmptyStack : profile_.stack_nodes[sample.stack].caller;
}

// Adding one to a StackId wraps kEmptyStack round to 0.
void DumpTranslation::FindStacks(const DictionaryWriter& dictionary) {
  paths_.reserve(profile_.stack_nodes.size() + 1);
  paths_.push_back(dictionary.empty_path());
  for (const StackNode& node : profile_.stack_nodes) {
    paths_.push_back(Mix(paths_[node.caller + 1], frames_[node.frame]));
  }
  const size_t count = profile_.samples.size();
  keys_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const Sample& sample = profile_.samples[i];
    const uint64_t path = Mix(paths_[CallerOf(sample) + 1], dictionary.PeerOf(LeafFrameOf(sample)));
    keys_[i] = DictionaryWriter::KeyOf(path, origins_[origin_of_[i]].root_frame);
  }
  nodes_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    if (i + kPrefetchAhead < count) dictionary.Prefetch(keys_[i + kPrefetchAhead]);
    nodes_[i] = dictionary.FindNode(keys_[i]);
  }
}

void DumpTranslation::AddStacks(DictionaryWriter& dictionary) {
  std::vector<StackId> missing;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    if (nodes_[i] != kAbsent) continue;
    const Sample& sample = profile_.samples[i];
    const int32_t root_frame = origins_[origin_of_[i]].root_frame;
    const auto key_of = [&](StackId own) {
      return DictionaryWriter::KeyOf(paths_[own + 1], root_frame);
    };
    int32_t node = kAbsent;
    for (StackId at = CallerOf(sample); at != kEmptyStack; at = profile_.stack_nodes[at].caller) {
      node = dictionary.FindNode(key_of(at));
      if (node != kAbsent) break;
      missing.push_back(at);
    }
    if (node == kAbsent) node = dictionary.AddNode(key_of(kEmptyStack), kNoNode, root_frame);
    for (; !missing.empty(); missing.pop_back()) {
      const StackId own = missing.back();
      node = dictionary.AddNode(key_of(own), node, frames_[profile_.stack_nodes[own].frame]);
    }
    nodes_[i] = dictionary.AddNode(keys_[i], node, dictionary.PeerOf(LeafFrameOf(sample)));
  }
}

std::vector<SampleRun> DumpTranslation::MakeRuns() const {
  // A window of a little over a minute is not split for the sake of that little.
  const int64_t last_minute =
      std::max<int64_t>(0, (profile_.totals.duration_ns / 1000 + kMinuteUs / 2) / kMinuteUs - 1);
  std::vector<SampleRun> runs;
  absl::flat_hash_map<std::pair<int32_t, int64_t>, size_t> index;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Sample& sample = profile_.samples[i];
    const int32_t source = origins_[origin_of_[i]].source;
    const int64_t minute = std::clamp<int64_t>(sample.time_us / kMinuteUs, 0, last_minute);
    const auto [run, added] = index.try_emplace({source, minute}, runs.size());
    if (added) {
      runs.push_back(
          {dump_.facts.number, source, profile_.header.start_unix_ns / 1000 + minute * kMinuteUs});
    }
    runs[run->second].rows.push_back(
        {nodes_[i], LeafFrameOf(sample), sample.count, static_cast<int64_t>(sample.weight)});
  }
  const double weight = dump_.facts.delivery.weight;
  for (SampleRun& run : runs) {
    SortAndJoin(run.rows);
    run.rows.shrink_to_fit();
    if (weight == 1) continue;
    // What rounding takes from one row goes to the next, so that small values add up right too.
    double owed = 0;
    for (SampleRow& row : run.rows) {
      owed += row.value * weight;
      owed -= row.value = std::max(0LL, std::llround(owed));
    }
  }
  return runs;
}

}  // namespace wideprof::fleet
