// Takes one dump from its own ids to a dictionary's, in steps. Those that only look run on all
// CPUs, and leave the few things that are new to the steps that add, which run one at a time.
#pragma once

#include <vector>

#include "userspace/fleet/ingest/segment_builder.h"

namespace wideprof::fleet {

class DumpTranslation {
 public:
  explicit DumpTranslation(const ParsedDump& dump) : dump_(dump), profile_(dump.profile) {}

  // In this order. The frames that AddFrames appends to `unnamed` must be named before AddRoots.
  void FindFrames(const DictionaryWriter& dictionary);
  void AddFrames(DictionaryWriter& dictionary, std::vector<Frame>& unnamed);
  void AddRoots(DictionaryWriter& dictionary);
  void FindStacks(const DictionaryWriter& dictionary);
  void AddStacks(DictionaryWriter& dictionary);
  std::vector<SampleRun> MakeRuns() const;

 private:
  // What the samples of one thread and event that end in one way have in common.
  struct Origin {
    uint32_t own_source;
    ThreadId thread;
    StackEnd end;
    int32_t source = 0;
    int32_t root_frame = 0;
  };

  void FindOrigins();
  int32_t LeafFrameOf(const Sample& sample) const;
  StackId CallerOf(const Sample& sample) const;

  const ParsedDump& dump_;
  const Profile& profile_;
  std::vector<int32_t> binaries_;
  std::vector<int32_t> frames_;
  int32_t no_stack_frame_ = 0;
  std::vector<Source> own_sources_;
  std::vector<Origin> origins_;
  std::vector<uint64_t> paths_;  // the empty stack's, then each node's
  // For each sample.
  std::vector<uint32_t> origin_of_;
  std::vector<uint64_t> keys_;
  std::vector<int32_t> nodes_;
};

}  // namespace wideprof::fleet
