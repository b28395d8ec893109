#include "exporters/folded/folded.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/analysis/stack_walk.h"
#include "userspace/base/huge_pages.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

// The text between the semicolons, with one key for each distinct text.
class Labels {
 public:
  explicit Labels(const Profile& profile) {
    for (const Frame& frame : profile.frames) {
      const Binary& binary = profile.binaries[frame.binary];
      const char* suffix = binary.kind == Binary::Kind::kKernel ? "_[k]" : "";
      if (frame.locations.empty()) frames_.Add(Key(UnnamedLabel(binary, frame.offset), suffix));
      for (size_t i = frame.locations.size(); i-- > 0;) {
        frames_.Add(Key(frame.locations[i].function, suffix));
      }
      frames_.EndFrame();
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
  const Sample* example;
  uint64_t value;
};

// Sums the samples whose lines are equal. Lines are told apart by a running 128-bit digest of their
// keys, since a tree of all stacks would cost a cache miss for each frame.
class LineSums {
 public:
  LineSums(const Profile& profile, const Labels& labels) : labels_(labels) {
    for (const Event& event : profile.header.events) counted_.push_back(FoldsToSampleCounts(event));
    ReserveInHugePages(lines_, profile.samples.size());
  }

  void Enter(FrameId frame) {
    absl::uint128 digest = digests_.back();
    for (const uint32_t key : labels_.OfFrame(frame)) digest = Extend(digest, key);
    digests_.push_back(digest);
  }
  void Leave(FrameId /*frame*/) { digests_.pop_back(); }
  void Visit(const Sample& sample) {
    const absl::uint128 digest =
        Extend(Extend(digests_.back(), labels_.OfProcess(sample)), MarkOf(sample.end).size());
    const auto [entry, added] = line_of_digest_.try_emplace(
        {absl::Uint128High64(digest), absl::Uint128Low64(digest)}, lines_.size());
    if (added) lines_.push_back({&sample, 0});
    lines_[entry->second].value += counted_[sample.event] ? 1 : sample.weight;
  }

  const std::vector<Line>& lines() const { return lines_; }

 private:
  static absl::uint128 Extend(absl::uint128 digest, uint64_t key) {
    constexpr absl::uint128 kOdd = absl::MakeUint128(0x9e3779b97f4a7c15, 0xf39cc0605cedc835);
    digest = (digest + key + 1) * kOdd;
    return digest ^ digest >> 64;
  }

  const Labels& labels_;
  std::vector<char> counted_;
  std::vector<absl::uint128> digests_ = {1};
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint32_t> line_of_digest_;
  std::vector<Line> lines_;
};

}  // namespace

bool FoldsToSampleCounts(const Event& event) {
  return event.name == "cpu" || event.unit == "count";
}

absl::Status WriteFolded(const Profile& profile,
                         absl::FunctionRef<absl::Status(absl::string_view)> write) {
  constexpr size_t kPieceBytes = 256 << 10;
  const Labels labels(profile);
  LineSums sums(profile, labels);
  WalkStacks(profile, sums);

  std::string piece;
  std::vector<absl::string_view> parts;  // of one line, last first
  for (const auto& [sample, value] : sums.lines()) {
    parts.clear();
    for (StackId node = sample->stack; node != kEmptyStack;
         node = profile.stack_nodes[node].caller) {
      const absl::Span<const uint32_t> keys = labels.OfFrame(profile.stack_nodes[node].frame);
      for (size_t i = keys.size(); i-- > 0;) parts.push_back(labels.Text(keys[i]));
    }
    if (sample->end != StackEnd::kComplete) parts.push_back(MarkOf(sample->end));
    parts.push_back(labels.Text(labels.OfProcess(*sample)));
    for (size_t i = parts.size(); i-- > 0;) {
      if (piece.size() >= kPieceBytes) {
        RETURN_IF_ERROR(write(piece));
        piece.clear();
      }
      piece.append(parts[i].data(), parts[i].size());
    }
    piece.back() = ' ';
    absl::StrAppend(&piece, value, "\n");
  }
  return write(piece);
}

}  // namespace wideprof
