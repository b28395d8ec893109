#include "userspace/fleet/insight/function_changes.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "userspace/fleet/insight/code_kinds.h"

namespace wideprof::fleet {
namespace {

// A binary that only one side has may have been renamed, so its functions match by name alone.
std::vector<FunctionChange> Match(const std::array<Rows, 2>& tops) {
  constexpr int kBothSides = 3;
  absl::flat_hash_map<absl::string_view, int> sides_of_binary;
  for (const int side : {0, 1}) {
    for (const Row& row : tops[side].rows) sides_of_binary[row.keys[1]] |= 1 << side;
  }
  absl::flat_hash_map<std::pair<std::string, absl::string_view>, size_t> indexes;
  std::vector<FunctionChange> changes;
  for (const int side : {1, 0}) {
    for (const Row& row : tops[side].rows) {
      const absl::string_view binary = row.keys[1];
      const bool is_unnamed = IsUnnamed(row.keys[0], binary);
      const std::string name = is_unnamed ? NameOfUnnamed(binary) : row.keys[0];
      const auto [entry, added] = indexes.try_emplace(
          {name, sides_of_binary[binary] == kBothSides ? binary : ""}, changes.size());
      if (added) changes.push_back({{Row(), Row{{name, row.keys[1]}}}, {}, {}, is_unnamed});
      Row& sum = changes[entry->second].sides[side];
      sum.self += row.self;
      if (is_unnamed) {
        sum.total = std::ranges::max({sum.total, row.total, sum.self}, {}, &Amount::value);
      } else {
        sum.total += row.total;
      }
      sum.total = std::ranges::min(sum.total, tops[side].all, {}, &Amount::value);
    }
  }
  return changes;
}

}  // namespace

std::vector<FunctionChange> CompareFunctions(const std::array<Rows, 2>& tops,
                                             const std::array<Whole, 2>& wholes, bool by_total) {
  std::vector<FunctionChange> changes = Match(tops);
  const double deviations = NoiseDeviations(changes.size());
  for (FunctionChange& change : changes) {
    const auto compare = [&](Amount Row::* amount) {
      return CompareShares(wholes[0].PartOf(change.sides[0].*amount),
                           wholes[1].PartOf(change.sides[1].*amount), deviations);
    };
    change.self = compare(&Row::self);
    change.total = compare(&Row::total);
  }
  std::ranges::stable_sort(changes, {}, [&](const FunctionChange& change) {
    const ShareChange& share = by_total ? change.total : change.self;
    return std::pair(!share.significant(), -std::abs(share.change()));
  });
  return changes;
}

}  // namespace wideprof::fleet
