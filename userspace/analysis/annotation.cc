#include "userspace/analysis/annotation.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "userspace/analysis/frame_keys.h"
#include "userspace/analysis/stack_walk.h"

namespace wideprof {
namespace {

constexpr uint32_t kElsewhere = UINT32_MAX;

// A line's total grows by all the weight that passes while it is on the stack.
struct LineSums {
  void Enter(FrameId frame) {
    stack.push_back(frame);
    for (const uint32_t key : keys[frame]) {
      if (key != kElsewhere && depths[key]++ == 0) {
        lines[key].total -= weight;
        lines[key].samples -= samples;
      }
    }
  }

  void Leave(FrameId frame) {
    stack.pop_back();
    for (const uint32_t key : keys[frame]) {
      if (key != kElsewhere && --depths[key] == 0) {
        lines[key].total += weight;
        lines[key].samples += samples;
      }
    }
  }

  void Visit(const Sample& sample) {
    weight += sample.weight;
    samples += sample.count;
    const uint32_t leaf = stack.empty() ? kElsewhere : keys[stack.back()].back();
    if (leaf != kElsewhere) lines[leaf].self += sample.weight;
  }

  FrameKeys keys;
  std::vector<AnnotatedLine> lines;
  std::vector<uint32_t> depths;
  std::vector<FrameId> stack;
  uint64_t weight = 0;
  uint64_t samples = 0;
};

}  // namespace

std::vector<AnnotatedFile> AnnotateFunction(const Profile& profile, absl::string_view name) {
  std::map<std::tuple<BinaryId, absl::string_view, uint32_t>, uint32_t> key_of_line;
  LineSums sums;
  std::vector<uint32_t> keys;
  for (const Frame& frame : profile.frames) {
    keys.assign(std::max<size_t>(frame.locations.size(), 1), kElsewhere);
    for (size_t i = 0; i < frame.locations.size(); ++i) {
      const auto& [function, file, line] = frame.locations[i];
      if (function != name) continue;
      keys[keys.size() - 1 - i] =
          key_of_line.try_emplace({frame.binary, file, line}, key_of_line.size()).first->second;
    }
    sums.keys.Add(keys);
  }
  sums.lines.resize(key_of_line.size());
  sums.depths.resize(key_of_line.size());
  WalkStacks(profile, profile.samples, sums);

  std::vector<AnnotatedFile> files;
  for (const auto& [place, key] : key_of_line) {
    const auto& [binary, file, line] = place;
    if (sums.lines[key].samples == 0) continue;
    if (files.empty() || files.back().binary != binary || files.back().file != file) {
      files.push_back({std::string(file), binary});
    }
    files.back().lines.emplace_back(sums.lines[key]).line = line;
  }
  std::ranges::stable_sort(files, std::greater(), [](const AnnotatedFile& file) {
    uint64_t sum = 0;
    for (const AnnotatedLine& line : file.lines) sum += line.total;
    return sum;
  });
  return files;
}

}  // namespace wideprof
