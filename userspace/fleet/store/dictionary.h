// A shard's dictionary in memory: each stack, frame, name and source once. Its tables refer to each
// other by index.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "userspace/fleet/store/change.h"
#include "userspace/profile/profile.h"

namespace wideprof::fleet {

inline constexpr int32_t kNoNode = -1;
// Binary 0 has no code. It holds the roots' frames, and the leaf of a sample with no stack.
inline constexpr int32_t kNoBinary = 0;
inline constexpr absl::string_view kNoStack = "[no stack]";

struct StoredBinary {
  Binary binary;
  bool has_symbols = false;
  uint64_t symbols_version = 0;  // what the symbol store had when its frames were named
};

// One for each name and binary's file name, so it holds across builds.
struct StoredFunction {
  int32_t binary = 0;  // the first with that file name
  std::string name;
};

struct StoredLocation {
  int32_t function = 0;
  int32_t file = 0;  // file 0 is ""
  int32_t line = 0;
};

enum class Naming : int32_t { kNone = 0, kBySymbols = 1, kByHost = 2 };

struct StoredFrame {
  int32_t binary = 0;
  // At least one, innermost first. An unnamed frame's is called as reports call it.
  int32_t first_location = 0;
  int32_t locations = 0;
  Naming naming = Naming::kNone;
  uint64_t offset = 0;
};

// A root stands for a process and the way that its stacks end: its frame has the process's name,
// and the StackEnd as its offset. A leaf's frame is any one with the same functions, so that a
// function's many instructions are one node.
struct StoredNode {
  int32_t caller = kNoNode;  // always an earlier node
  int32_t frame = 0;
  // Bit i: the function of the frame's location i is further out on this stack too.
  uint32_t repeats = 0;
};
inline constexpr size_t kMaxLocationsPerFrame = 31;

struct Source {
  std::array<std::string, kDimensionNames.size()> values;
  Labels labels;
  // The first source that each roll-up sums this one with.
  int32_t hourly_group = 0;
  int32_t daily_group = 0;
};

struct Dictionary {
  using Sizes = std::array<size_t, kDictionaryTables.size()>;

  std::vector<StoredBinary> binaries;
  std::vector<StoredFunction> functions;
  std::vector<std::string> files;
  std::vector<StoredLocation> locations;
  std::vector<StoredFrame> frames;
  std::vector<StoredNode> nodes;
  std::vector<Source> sources;

  Sizes sizes() const;
  absl::Span<const StoredLocation> LocationsOf(int32_t frame) const {
    return {&locations[frames[frame].first_location], static_cast<size_t>(frames[frame].locations)};
  }
  const std::string& LeafNameOf(int32_t frame) const {
    return functions[LocationsOf(frame)[0].function].name;
  }
  StackEnd EndOf(int32_t root_frame) const {
    return static_cast<StackEnd>(frames[root_frame].offset % kStackEndCount);
  }
  // As it was in its dump, but for the binary's id; or with the names that it has gained.
  Frame FrameAt(int32_t frame) const;

  // Reads the rows of `tables` that this lacks. What it has must be of the shard's edition. A
  // failure leaves it unusable.
  absl::Status Load(const Database& database, const Snapshot& snapshot, const Shard& shard,
                    absl::Span<const Table> tables = kDictionaryTables);
  // Writes the rows of `table` from `first` on, if any. `file` has the shard, hour and edition.
  absl::Status Write(Table table, size_t first, StoreFile file, Change& change) const;
};

}  // namespace wideprof::fleet
