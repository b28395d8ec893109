// Reads a selection's rows, each from the coarsest table that has them.
//
// A roll-up sums groups of sources. It is read for the groups whose sources are all selected, and a
// finer table for the rest. So any filter gains from the roll-ups as far as it can.
#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "userspace/base/huge_pages.h"
#include "userspace/fleet/query/dictionaries.h"
#include "userspace/fleet/query/dimension.h"
#include "userspace/fleet/query/results.h"
#include "userspace/fleet/query/selection.h"

namespace wideprof::fleet {

struct Query {
  const Snapshot& snapshot;
  Dictionaries& dictionaries;
  const Selection& selection;
  const std::stop_token& stop;
};

bool Overlaps(const StoreFile& file, const Selection& selection);

// Some selected rows. A column that was not asked for is null.
struct SelectedRows {
  Amount AmountAt(size_t row) const {
    return {static_cast<uint64_t>(count[row]), static_cast<double>(value[row])};
  }

  absl::Span<const uint16_t> rows;  // indexes in the columns
  const int32_t* source;            // in a roll-up, its group's first
  const int64_t* count;
  const int64_t* value;
  const int32_t* node;
  const int32_t* frame;
  const int64_t* time_us;
};

struct Needs {
  Grain grain = Grain::kDaily;
  bool node = false;
  bool frame = false;  // these two need Grain::kSamples
  bool time = false;
};

class ShardScan {
 public:
  // Calls `use` for each shard with a selected source, and sets `unit` if there is one. Without
  // `stacks` and a filter on them, the dictionary has only sources.
  static absl::Status ForEach(const Query& query, bool stacks, std::string& unit,
                              absl::FunctionRef<absl::Status(const ShardScan&)> use,
                              size_t at_once = 1);
  // For a `use` that threads may share. Each shard may take a gigabyte.
  static constexpr size_t kShardsAtOnce = 4;

  const Dictionary& dictionary() const { return *dictionary_; }
  const std::shared_ptr<const Dictionary>& shared_dictionary() const { return dictionary_; }

  // Calls to `visit` don't overlap.
  using Visitor = absl::FunctionRef<void(const SelectedRows&)>;
  absl::Status Read(Needs needs, Visitor visit) const;
  // What was sampled with each node as the leaf.
  absl::StatusOr<std::vector<Amount>> SumByNode() const;

 private:
  using Mask = std::vector<char>;

  ShardScan(const Query& query, const Shard& shard) : query_(query), shard_(shard) {}
  absl::Status Select(bool stacks);
  // Of each source, whether it and all of its group are selected.
  Mask WholeGroups(int32_t Source::* group) const;
  absl::Status ReadFiles(const StoreFiles& files, const Mask& sources, const Needs& needs,
                         Visitor visit) const;

  const Query& query_;
  const Shard& shard_;
  std::shared_ptr<const Dictionary> dictionary_;
  Mask sources_;
  Mask nodes_;  // empty for all
};

// All zero.
template <typename T>
std::vector<T> LargeTable(size_t size) {
  std::vector<T> table;
  ReserveInHugePages(table, size);
  table.resize(size);
  return table;
}

}  // namespace wideprof::fleet
