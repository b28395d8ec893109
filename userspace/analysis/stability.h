// How spread out a profile is, how far it is from another, and how many samples it takes to hold
// still. A profile here is the amounts of its entries, such as functions, in any unit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"

namespace wideprof {

// -sum p log2 p over the entries' shares: 0 for one entry, log2 n for n equal ones.
double EntropyBits(absl::Span<const double> amounts);

// The indexes of the `top` largest amounts that are not 0, the largest first.
std::vector<size_t> TopEntries(absl::Span<const double> amounts, size_t top);

// The shares of the same entries, which need not be all, in a profile of so many samples.
struct SampledShares {
  std::vector<double> shares;
  double samples = 0;  // of equal weight
};

// The sum of |pX - pY|, from 0 to 2.
double ManhattanDistance(absl::Span<const double> x, absl::Span<const double> y);

// The mean distance that chance alone gives two profiles of these sizes with one source.
double DistanceByChance(const SampledShares& x, const SampledShares& y);

// A profile of N samples is at a distance of about C / sqrt(N) from its source.
struct SamplingLaw {
  struct Point {
    uint64_t samples = 0;
    double distance = 0;
  };

  double DistanceAt(double samples) const;
  double SamplesFor(double distance) const;

  double c = 0;
  double exponent = 0;  // the slope of the points on log scales, which the law says is -0.5
  std::vector<Point> points;
};

// Absent without two sizes whose distances are above 0.
std::optional<SamplingLaw> FitSamplingLaw(std::vector<SamplingLaw::Point> points);

// Draws random subsets of up to the profile's own size, with replacement, and fits their mean
// distances. The same profile always gives the same law.
std::optional<SamplingLaw> MeasureSamplingLaw(const SampledShares& profile);

// Sums over windows that each counted x and y, for how steady the ratio of x to y is.
struct RatioSums {
  // These two are absent with too few windows to tell.
  // Half the width of the 95% confidence interval of x / y.
  std::optional<double> Error() const;
  // The standard deviation of the windows' ratios, each weighted by its y, as a share of x / y.
  std::optional<double> Variation() const;

  double windows = 0;
  double x = 0;
  double y = 0;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  double xx_over_y = 0;
};

}  // namespace wideprof
