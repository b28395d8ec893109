// Matches the functions of two selections, and tells change from noise.
#pragma once

#include <array>
#include <vector>

#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {

struct FunctionChange {
  std::array<Row, 2> sides;  // before and after; only the second has keys
  ShareChange self;
  ShareChange total;
  // All of a binary's unnamed functions. They call each other, so its totals are only least values.
  bool is_unnamed = false;
};

// `tops` has every function of each side. Significant changes come first, and then larger ones.
std::vector<FunctionChange> CompareFunctions(const std::array<Rows, 2>& tops,
                                             const std::array<Whole, 2>& wholes, bool by_total);

}  // namespace wideprof::fleet
