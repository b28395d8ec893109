#include "exporters/folded/folded.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/analysis/stack_digest.h"
#include "userspace/analysis/stack_walk.h"
#include "userspace/base/huge_pages.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

// The text between the semicolons, with one key for each distinct text.
class Labels {
 public:
  explicit Labels(const Profile& profile) {
    TextNumbers known;
    for (const Frame& frame : profile.frames) {
      const Binary& binary = profile.binaries[frame.binary];
      const char* suffix = binary.kind == Binary::Kind::kKernel ? "_[k]" : "";
      absl::InlinedVector<uint32_t, 4> keys;
      if (frame.locations.empty()) keys.push_back(Key(UnnamedLabel(binary, frame.offset), suffix));
      for (size_t i = frame.locations.size(); i-- > 0;) {
        const SharedText& name = frame.locations[i].function;
        keys.push_back(known.Of(name, [&] { return Key(name, suffix); }, suffix[0]));
      }
      frames_.Add(keys);
    }
    for (const Thread& thread : profile.threads) processes_.push_back(Key(thread.process_name));
  }

  absl::Span<const uint32_t> OfFrame(FrameId frame) const { return frames_[frame]; }
  uint32_t OfProcess(const Sample& sample) const { return processes_[sample.thread]; }
  // With the semicolon that follows it.
  absl::string_view Text(uint32_t key) const {
    return {text_.data() + starts_[key], starts_[key + 1] - starts_[key]};
  }

 private:
  uint32_t Key(absl::string_view name, absl::string_view suffix = "") {
    std::string label = absl::StrCat(name.empty() ? "[unknown]" : Printable(name), suffix);
    std::replace(label.begin(), label.end(), ';', ':');
    const auto [entry, added] = keys_.try_emplace(std::move(label), keys_.size());
    if (added) {
      absl::StrAppend(&text_, entry->first, ";");
      starts_.push_back(text_.size());
    }
    return entry->second;
  }

  absl::flat_hash_map<std::string, uint32_t> keys_;
  std::string text_;
  std::vector<size_t> starts_ = {0};
  FrameKeys frames_;
  std::vector<uint32_t> processes_;
};

absl::string_view MarkOf(StackEnd end) {
  return end == StackEnd::kComplete ? "" : IsBroken(end) ? "[broken];" : "[truncated];";
}

struct Line {
  const Sample* first;  // of those that it sums, in the order of a walk
  uint64_t value;
};

// Sums the samples whose lines are equal.
class LineSums {
 public:
  LineSums(const Profile& profile, const Labels& labels) : labels_(labels) {
    for (const Event& event : profile.header.events) counted_.push_back(FoldsToSampleCounts(event));
    ReserveInHugePages(lines_, profile.samples.size());
  }

  void Enter(FrameId frame) {
    StackDigest digest = digests_.back();
    for (const uint32_t key : labels_.OfFrame(frame)) digest = digest.With(key);
    digests_.push_back(digest);
  }
  void Leave(FrameId /*frame*/) { digests_.pop_back(); }
  void Visit(const Sample& sample) {
    const StackDigest digest =
        digests_.back().With(labels_.OfProcess(sample)).With(MarkOf(sample.end).size());
    const auto [entry, added] = line_of_digest_.try_emplace(digest, lines_.size());
    if (added) lines_.push_back({&sample, 0});
    lines_[entry->second].value += counted_[sample.event] ? sample.count : sample.weight;
  }

  const std::vector<Line>& lines() const { return lines_; }

 private:
  const Labels& labels_;
  std::vector<char> counted_;
  std::vector<StackDigest> digests_ = {{}};
  absl::flat_hash_map<StackDigest, uint32_t> line_of_digest_;
  std::vector<Line> lines_;
};

// On a second walk, keeps the current stack as text, and writes each line at its first sample.
class LineWriter {
 public:
  LineWriter(const Labels& labels, absl::Span<const Line> lines,
             absl::FunctionRef<absl::Status(absl::string_view)> write)
      : labels_(labels), lines_(lines), write_(write) {}

  void Enter(FrameId frame) { frames_.push_back(frame); }
  void Leave(FrameId /*frame*/) {
    frames_.pop_back();
    if (text_ends_.size() > frames_.size() + 1) text_ends_.pop_back();
  }
  void Visit(const Sample& sample) {
    if (lines_.empty() || lines_[0].first != &sample) return;
    SpellFrames();
    absl::StrAppend(&piece_, labels_.Text(labels_.OfProcess(sample)), MarkOf(sample.end), text_);
    piece_.back() = ' ';
    absl::StrAppend(&piece_, lines_[0].value, "\n");
    lines_.remove_prefix(1);
    if (piece_.size() >= kPieceBytes) Flush();
  }

  absl::Status Finish() {
    Flush();
    return status_;
  }

 private:
  static constexpr size_t kPieceBytes = 128 << 10;
  static constexpr size_t kMaxLineBytes = 64 << 20;

  // Only the frames entered since the last line need it.
  void SpellFrames() {
    text_.resize(text_ends_.back());
    for (size_t depth = text_ends_.size() - 1; depth < frames_.size(); ++depth) {
      for (const uint32_t key : labels_.OfFrame(frames_[depth])) {
        const absl::string_view label = labels_.Text(key);
        text_.append(label.data(), label.size());
      }
      text_ends_.push_back(text_.size());
      if (text_.size() <= kMaxLineBytes) continue;
      status_ = absl::OutOfRangeError("a stack's names take more than 64 MiB");
      return;
    }
  }

  void Flush() {
    if (status_.ok()) status_ = write_(piece_);
    if (!status_.ok()) lines_ = {};
    piece_.clear();
  }

  const Labels& labels_;
  absl::Span<const Line> lines_;  // still to write
  absl::FunctionRef<absl::Status(absl::string_view)> write_;
  absl::Status status_;
  std::vector<FrameId> frames_;
  std::string text_;
  std::vector<size_t> text_ends_ = {0};  // in text_, for each depth that is spelled out
  std::string piece_;
};

}  // namespace

bool FoldsToSampleCounts(const Event& event) {
  return event.has_sample_counts && (event.name == "cpu" || event.unit == "count");
}

absl::Status WriteFolded(const Profile& profile,
                         absl::FunctionRef<absl::Status(absl::string_view)> write) {
  const Labels labels(profile);
  LineSums sums(profile, labels);
  WalkStacks(profile, profile.samples, sums);
  LineWriter writer(labels, sums.lines(), write);
  WalkStacks(profile, profile.samples, writer);
  return writer.Finish();
}

}  // namespace wideprof
