#include "userspace/analysis/diff.h"

#include <algorithm>
#include <array>
#include <numbers>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

double ShareOf(const Part& side) { return side.part.weights / side.whole.weights; }

// Of a share, from the weights that fell inside and outside of it.
double ObservedVariance(const Part& side) {
  const double share = ShareOf(side);
  const double inside = std::clamp(side.part.squares, 0.0, side.whole.squares);
  const double outside = side.whole.squares - inside;
  return ((1 - share) * (1 - share) * inside + share * share * outside) /
         (side.whole.weights * side.whole.weights);
}

// So many samples of equal weight would say as much.
double EffectiveSamples(const WeightSum& sum) { return sum.weights * sum.weights / sum.squares; }

GroupBy AcrossBuilds(GroupBy by) {
  if (by == GroupBy::kFunction) return GroupBy::kFunctionName;
  return by == GroupBy::kBinary ? GroupBy::kBinaryName : by;
}

void Add(uint64_t weight, double squares, WeightSum& sum) {
  sum.weights += static_cast<double>(weight);
  sum.squares += squares;
}

}  // namespace

double ErrorOfShare(const Part& part) {
  return part.whole.weights > 0 ? kDeviationsFor95Percent * std::sqrt(ObservedVariance(part)) : 0;
}

double NoiseDeviations(size_t comparisons) {
  // Bonferroni's bound, which holds however the rows depend on each other.
  const double chance = 0.05 / static_cast<double>(std::max<size_t>(comparisons, 1));
  double low = 0;
  double high = 10;
  while (high - low > 1e-6) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) > chance ? low : high) = middle;
  }
  return high;
}

ShareChange CompareShares(const Part& before, const Part& after, double deviations) {
  ShareChange result = {before.whole.weights > 0 ? ShareOf(before) : 0,
                        after.whole.weights > 0 ? ShareOf(after) : 0, /*noise=*/1};
  if (before.whole.weights <= 0 || after.whole.weights <= 0) return result;
  const double old_samples = EffectiveSamples(before.whole);
  const double new_samples = EffectiveSamples(after.whole);
  const double pooled =
      (result.before * old_samples + result.after * new_samples) / (old_samples + new_samples);
  // The first is too low for a row of a few heavy samples, the second for a row that a small
  // profile happened to miss.
  const double variance = std::max(pooled * (1 - pooled) * (1 / old_samples + 1 / new_samples),
                                   ObservedVariance(before) + ObservedVariance(after));
  // Counts are whole numbers, which the bell curve is not.
  const double half_a_sample = (1 / old_samples + 1 / new_samples) / 2;
  result.noise = std::min(1.0, deviations * std::sqrt(variance) + half_a_sample);
  return result;
}

std::vector<DiffRow> DiffProfiles(const Profile& before, const Profile& after, GroupBy by) {
  struct Sums {
    std::array<WeightSum, 2> self;
    std::array<WeightSum, 2> total;
  };
  by = AcrossBuilds(by);
  std::vector<DiffRow> rows;
  std::vector<Sums> sums;
  std::array<WeightSum, 2> wholes;
  absl::flat_hash_map<std::string, size_t> row_of_name;
  size_t totals_of_their_own = 0;
  for (const size_t side : {1, 0}) {
    for (const TopRow& row : TopTable(side == 0 ? before : after, by)) {
      const auto [entry, added] = row_of_name.try_emplace(row.name, rows.size());
      if (added) {
        rows.push_back({row.name, by == GroupBy::kFunctionName ? row.binary.value_or("") : ""});
        sums.emplace_back();
        totals_of_their_own += row.binary.has_value();
      }
      Add(row.self, row.self_squares, sums[entry->second].self[side]);
      Add(row.total, row.total_squares, sums[entry->second].total[side]);
      Add(row.self, row.self_squares, wholes[side]);
    }
  }
  const double deviations = NoiseDeviations(rows.size() + totals_of_their_own);
  const auto compare = [&](const std::array<WeightSum, 2>& parts) {
    return CompareShares({parts[0], wholes[0]}, {parts[1], wholes[1]}, deviations);
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].self = compare(sums[i].self);
    rows[i].total = compare(sums[i].total);
  }
  SortByChange(rows, &DiffRow::self);
  return rows;
}

void JoinUnnamedOfOtherBuilds(Profile& before, Profile& after) {
  absl::flat_hash_map<absl::string_view, absl::flat_hash_set<absl::string_view>> builds_of_name;
  for (const Profile* profile : {&before, &after}) {
    for (const Binary& binary : profile->binaries) {
      builds_of_name[BaseName(binary.path)].emplace(binary.build_id.empty() ? binary.sha256
                                                                            : binary.build_id);
    }
  }
  for (Profile* profile : {&before, &after}) {
    for (Frame& frame : profile->frames) {
      if (frame.function_offset &&
          builds_of_name[BaseName(profile->binaries[frame.binary].path)].size() > 1) {
        frame.function_offset.reset();
      }
    }
  }
}

void SortByChange(std::vector<DiffRow>& rows, ShareChange DiffRow::* share) {
  const auto rank = [&](const DiffRow& row) {
    return std::tuple(!(row.*share).significant(),
                      !row.self.significant() && !row.total.significant(),
                      -std::abs((row.*share).change()), absl::string_view(row.name));
  };
  std::sort(rows.begin(), rows.end(),
            [&](const DiffRow& a, const DiffRow& b) { return rank(a) < rank(b); });
}

}  // namespace wideprof
