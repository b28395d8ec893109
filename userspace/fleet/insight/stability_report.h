// How far a selection's profile can be trusted, in several parts that are each a table.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {

inline constexpr std::array<const char*, 7> kStabilityParts = {
    "entropy", "days", "hosts", "versions", "law", "cpi", "accounting"};

struct StabilityOptions {
  int64_t step_ns = 0;  // of the entropy's periods; 0 for one that suits the selection
  size_t top = 50;      // functions that a distance is over
  double error = 0.01;  // the distance wanted from the true profile
};

// An answer for each of `parts`.
absl::StatusOr<std::vector<Answer>> ReportStability(const Question& question,
                                                    const std::vector<std::string>& parts,
                                                    const StabilityOptions& options);

// Each host's profiled CPU time against its kernel's accounting, the largest gap first.
absl::StatusOr<Answer> CheckAccounting(const Question& question);

}  // namespace wideprof::fleet
