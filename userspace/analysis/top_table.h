// Sums a profile's samples by function, process, and so on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/analysis/ratios.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// A program is all the processes with one name. kFunctionName joins the functions of one name,
// whatever their binaries, and kBinaryName the binaries of one file name: they hold across builds.
enum class GroupBy {
  kFunction,
  kBinary,
  kProgram,
  kProcess,
  kThread,
  kCgroup,
  kCpu,
  kFunctionName,
  kBinaryName,
};

struct TopRow {
  std::string name;
  // What else identifies the row. Each is set only for the groupings that it applies to.
  std::optional<std::string> binary;  // its path
  std::optional<std::string> process;
  std::optional<std::string> container;
  std::optional<uint32_t> pid;  // for a program, only if it is one process
  std::optional<uint32_t> tid;
  std::optional<uint32_t> cpu;
  std::optional<uint32_t> processes;

  uint64_t self = 0;     // the weight of the samples taken in it
  uint64_t total = 0;    // and of those with it anywhere in the stack, each counted once
  uint64_t samples = 0;  // how many make up `self`
  // The sums of SquaredWeights over the samples of `self` and of `total`.
  double self_squares = 0;
  double total_squares = 0;
  // For each event, the `compared` samples that were taken in it; empty if there are none.
  std::vector<WeightSum> compared;
};

// The rows with any sample, largest `self` first. The samples should be of one event.
// Unnamed frames make a row for each function where its start is known, and else for each binary.
// `compared` are samples of any of the profile's events, to estimate each row's ratios from.
std::vector<TopRow> TopTable(const Profile& profile, GroupBy by,
                             absl::Span<const Sample> compared = {});

// The same rows for a grouping of frames, unsorted and with the empty ones, and each frame's rows.
struct FrameRows {
  std::vector<TopRow> rows;  // the first takes the samples with no frames
  FrameKeys keys;
};
FrameRows SumByFrames(const Profile& profile, GroupBy by);

}  // namespace wideprof
