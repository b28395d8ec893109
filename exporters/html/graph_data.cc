#include "exporters/html/graph_data.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "exporters/html/columns.h"
#include "exporters/html/graph_tables.h"
#include "userspace/analysis/diff.h"
#include "userspace/analysis/stack_digest.h"
#include "userspace/analysis/stack_walk.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

// Writes each distinct stack once, as its difference from the one written before.
class StackWriter {
 public:
  void Push(uint32_t frame) {
    path_.push_back(frame);
    digests_.push_back(digests_.back().With(frame));
  }
  void Pop(size_t frames) {
    path_.resize(path_.size() - frames);
    digests_.resize(path_.size() + 1);
    unchanged_ = std::min(unchanged_, path_.size());
  }

  // The samples' code for the current stack under a process and, unless it is 0, a mark.
  uint32_t Code(uint32_t process, uint32_t mark) {
    const auto [entry, added] =
        ids_.try_emplace(digests_.back().With(process).With(mark), ids_.size());
    if (!added) return entry->second + 1;

    const size_t roots = mark == 0 ? 1 : 2;
    const bool same_roots = std::exchange(roots_, {process, mark}) == std::pair(process, mark);
    const size_t kept = same_roots ? roots + unchanged_ : 0;
    lengths_.Add(written_depth_ - kept);
    written_depth_ = roots + path_.size();
    lengths_.Add(written_depth_ - kept);
    pushed_count_ += written_depth_ - kept;
    if (!same_roots) {
      unchanged_ = 0;
      WriteCall(0, process);
      if (mark != 0) WriteCall(process, mark);
    }
    for (; unchanged_ < path_.size(); ++unchanged_) {
      const uint32_t innermost_root = mark == 0 ? process : mark;
      WriteCall(unchanged_ == 0 ? innermost_root : path_[unchanged_ - 1], path_[unchanged_]);
    }
    return 0;
  }

  void WriteTo(GraphColumn& out) const {
    out.Add(ids_.size());
    out.Add(pushed_count_);
    out.Append(lengths_);
    out.Append(pushed_);
  }

 private:
  void WriteCall(uint32_t caller, uint32_t callee) {
    if (caller >= last_callees_.size()) last_callees_.resize(caller + 1);
    pushed_.Add(std::exchange(last_callees_[caller], callee) == callee ? 0 : callee);
  }

  std::vector<uint32_t> path_;
  std::vector<StackDigest> digests_{1};
  absl::flat_hash_map<StackDigest, uint32_t> ids_;
  // Of the last stack written: its roots, its depth, and how much of `path_` it still has.
  std::pair<uint32_t, uint32_t> roots_;
  size_t written_depth_ = 0;
  size_t unchanged_ = 0;

  std::vector<uint32_t> last_callees_;
  GraphColumn lengths_;
  GraphColumn pushed_;
  size_t pushed_count_ = 0;
};

class Encoder {
 public:
  explicit Encoder(bool comparison) : tables_(comparison) {}

  void AddProfile(const Profile& profile, bool baseline) {
    frames_ = tables_.FramesOf(profile);
    threads_.clear();
    for (const Thread& thread : profile.threads) {
      threads_.push_back({tables_.AddThread(thread), tables_.ProcessFrame(thread)});
    }
    first_series_ = series_count_;
    for (const Event& event : profile.header.events) {
      series_.Add(baseline);
      series_.AddText(Printable(event.name));
      series_.AddText(Printable(event.unit));
      ++series_count_;
    }
    WalkStacks(profile, profile.samples, *this);
    sample_count_ += profile.samples.size();
    last_us_ = std::max(last_us_, profile.totals.duration_ns / 1000 - 1);
  }

  void Enter(FrameId frame) {
    for (const uint32_t id : frames_[frame]) stacks_.Push(id);
  }
  void Leave(FrameId frame) { stacks_.Pop(frames_[frame].size()); }
  void Visit(const Sample& sample) {
    uint32_t& mark = marks_[static_cast<size_t>(sample.end)];
    if (mark == 0 && sample.end != StackEnd::kComplete) mark = tables_.MarkFrame(sample.end);
    auto& [series, thread, stack, time_ms, weight, count] = samples_;
    series.Add(first_series_ + sample.event);
    thread.Add(threads_[sample.thread].id);
    stack.Add(stacks_.Code(threads_[sample.thread].process, mark));
    time_ms.AddDifference(std::max<int64_t>(sample.time_us, 0) / 1000);
    weight.AddDifference(sample.weight);
    count.AddDifference(sample.count);
    last_us_ = std::max(last_us_, sample.time_us);
  }

  void WriteTo(GraphColumn& out) const {
    out.Add(last_us_ / 1000 + 1);
    // Each function is compared by its own samples and by its total.
    out.Add(std::llround(1e6 * NoiseDeviations(2 * tables_.code_function_count())));
    out.Add(series_count_);
    out.Append(series_);
    tables_.WriteTo(out);
    stacks_.WriteTo(out);
    out.Add(sample_count_);
    for (const GraphColumn& column : samples_) out.Append(column);
  }

 private:
  struct ThreadIds {
    uint32_t id;
    uint32_t process;
  };

  GraphTables tables_;
  StackWriter stacks_;
  std::array<uint32_t, kStackEndCount> marks_{};
  GraphColumn series_;
  uint32_t series_count_ = 0;
  std::array<GraphColumn, 6> samples_;
  size_t sample_count_ = 0;
  int64_t last_us_ = 0;

  // Of the profile that is being added.
  FrameKeys frames_;
  std::vector<ThreadIds> threads_;
  uint32_t first_series_ = 0;
};

}  // namespace

std::string EncodeGraphData(const GraphInput& input) {
  Encoder encoder(input.baseline != nullptr);
  encoder.AddProfile(*input.profile, /*baseline=*/false);
  if (input.baseline != nullptr) encoder.AddProfile(*input.baseline, /*baseline=*/true);

  GraphColumn out;
  out.AddText("wideprof graph");
  out.AddText(Printable(input.title));
  out.AddText(Printable(input.subtitle));
  out.Add(input.notices.size());
  for (const std::string& notice : input.notices) out.AddText(Printable(notice));
  encoder.WriteTo(out);
  return std::move(out).Take();
}

}  // namespace wideprof
