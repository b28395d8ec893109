// Turns dumps into the rows of one segment, and the dictionary's entries that those need.
#pragma once

#include <cstdint>
#include <vector>

#include "userspace/fleet/ingest/dump_facts.h"
#include "userspace/fleet/ingest/naming.h"

namespace wideprof::fleet {

struct ParsedDump {
  DumpFacts facts;
  Profile profile;
};

struct SampleRow {
  int32_t node;
  int32_t frame;
  int64_t count;
  int64_t value;
};

// The samples of one dump, source and minute.
struct SampleRun {
  int64_t dump;
  int32_t source;
  int64_t time_us;
  std::vector<SampleRow> rows;
};

class SegmentBuilder {
 public:
  SegmentBuilder(DictionaryWriter& dictionary, const Namer& namer)
      : dictionary_(dictionary), namer_(namer) {}

  // Several at once, so that they share the CPUs and the cost of symbolizing.
  absl::Status Add(std::vector<ParsedDump> dumps);

  const std::vector<DumpFacts>& dumps() const { return dumps_; }
  size_t rows() const { return rows_; }

  // There must be a dump.
  absl::Status Save(int64_t hour, Change& change);

 private:
  struct Leaves {
    int64_t dump;
    int32_t binary;
    int64_t count;
  };

  DictionaryWriter& dictionary_;
  const Namer& namer_;
  std::vector<DumpFacts> dumps_;
  std::vector<SampleRun> runs_;
  std::vector<Leaves> leaves_;
  size_t rows_ = 0;
};

// `file` has all but the table.
absl::Status SaveSamples(const std::vector<SampleRun>& runs, StoreFile file, Change& change);
// Orders the rows, and joins those of one node and frame.
void SortAndJoin(std::vector<SampleRow>& rows);

}  // namespace wideprof::fleet
