#include "exporters/dump/profile_writer.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

constexpr size_t kMaxFrames = 200'000;
constexpr size_t kMaxThreads = 10'000;
constexpr size_t kMaxBinaries = 10'000;
constexpr uint32_t kUnseen = UINT32_MAX;

}  // namespace

BinaryId ProfileWriter::IdOf(const Binary& binary) {
  const auto [entry, is_new] = binaries_.try_emplace(
      std::tuple(binary.kind, binary.path, binary.build_id, binary.sha256, binary.size));
  if (is_new) entry->second = writer_.AddBinary(binary);
  return entry->second;
}

ThreadId ProfileWriter::IdOf(const Thread& thread) {
  const auto [entry, is_new] = latest_thread_of_tid_.try_emplace(thread.tid);
  if (is_new || entry->second.first != thread) {
    entry->second = {thread, writer_.AddThread(thread)};
    ++thread_count_;
  }
  return entry->second.second;
}

FrameId ProfileWriter::IdOf(BinaryId binary, const Frame& frame) {
  const auto find_or_add = [&](auto& table, const auto& key) {
    const auto [entry, is_new] = table.try_emplace(key);
    if (is_new) entry->second = writer_.AddFrame(binary, frame);
    return entry->second;
  };
  if (is_one_profile_) return writer_.AddFrame(binary, frame);
  if (frame.locations.empty()) return find_or_add(unnamed_frames_, std::pair(binary, frame.offset));
  std::string key = absl::StrCat(binary, " ", frame.offset);
  for (const auto& [function, file, line] : frame.locations) {
    absl::StrAppend(&key, " ", line, " ", function.size(), " ", file.size(), " ", function.str(),
                    file.str());
  }
  return find_or_add(named_frames_, key);
}

FrameId ProfileWriter::WholeKernelFrame() {
  return IdOf(IdOf(Binary{Binary::Kind::kKernel, "[kernel]", kernel_build_id_}),
              {.locations = {{"[kernel]"}}});
}

void ProfileWriter::Add(const Profile& profile, absl::FunctionRef<void()> after_sample) {
  std::vector<BinaryId> binaries(profile.binaries.size(), kUnseen);
  std::vector<ThreadId> threads(profile.threads.size(), kUnseen);
  std::vector<FrameId> frames(profile.frames.size(), kUnseen);
  FrameId whole_kernel = kUnseen;
  const auto add_frame = [&](const Frame& frame) {
    const Binary& binary = profile.binaries[frame.binary];
    if (binary.kind == Binary::Kind::kKernel && !kernel_stacks_) {
      return whole_kernel != kUnseen ? whole_kernel : whole_kernel = WholeKernelFrame();
    }
    if (binaries[frame.binary] == kUnseen) binaries[frame.binary] = IdOf(binary);
    return IdOf(binaries[frame.binary], frame);
  };

  std::vector<FrameId> leaf_first;
  std::vector<FrameId> stack;
  for (Sample sample : profile.samples) {
    leaf_first.clear();
    for (StackId at = sample.stack; at != kEmptyStack; at = profile.stack_nodes[at].caller) {
      leaf_first.push_back(profile.stack_nodes[at].frame);
    }
    // Outermost first, since frames that are numbered in the order of their use take no room.
    stack.clear();
    for (auto source = leaf_first.rbegin(); source != leaf_first.rend(); ++source) {
      FrameId& frame = frames[*source];
      if (frame == kUnseen) frame = add_frame(profile.frames[*source]);
      if (frame != whole_kernel || stack.empty() || stack.back() != frame) stack.push_back(frame);
    }
    ThreadId& thread = threads[sample.thread];
    if (thread == kUnseen) thread = IdOf(profile.threads[sample.thread]);
    sample.thread = thread;
    writer_.AddSample(sample, stack);
    after_sample();
  }
  for (const Gauge& gauge : profile.gauges) writer_.AddGauge(gauge);
}

absl::Status ProfileWriter::WriteWhole(const Profile& profile,
                                       absl::FunctionRef<absl::Status(absl::string_view)> write) {
  constexpr size_t kChunkBytes = 4 << 20;
  ProfileWriter writer(profile.header);
  writer.is_one_profile_ = true;
  absl::Status status;
  writer.Add(profile, [&] {
    if (writer.pending_bytes() < kChunkBytes) return;
    const std::string chunk = writer.writer_.TakeChunk(profile.totals);
    if (status.ok()) status = write(chunk);
  });
  return status.ok() ? write(writer.TakeLastChunk(profile.totals)) : status;
}

bool ProfileWriter::tables_are_full() const {
  return unnamed_frames_.size() + named_frames_.size() > kMaxFrames ||
         thread_count_ > kMaxThreads || binaries_.size() > kMaxBinaries;
}

std::string ProfileWriter::TakeChunk(const Totals& totals) {
  std::string chunk = writer_.TakeChunk(totals);
  if (tables_are_full()) {
    writer_.ResetTables();
    unnamed_frames_.clear();
    named_frames_.clear();
    latest_thread_of_tid_.clear();
    thread_count_ = 0;
    if (binaries_.size() > kMaxBinaries) binaries_.clear();
  }
  return chunk;
}

}  // namespace wideprof
