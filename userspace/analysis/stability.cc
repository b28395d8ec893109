#include "userspace/analysis/stability.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "userspace/analysis/ratios.h"

namespace wideprof {
namespace {

constexpr double kLeastWindows = 5;

// Student's t at 97.5%, within 1% from 4 degrees of freedom on.
double DeviationsFor95Percent(double freedom) {
  return kDeviationsFor95Percent + 2.4 / freedom + 3 / (freedom * freedom);
}

// Takes time by the entry and not by the sample: each entry gets its part of what is left.
std::vector<double> DrawShares(absl::Span<const double> shares, uint64_t samples,
                               std::mt19937_64& random) {
  std::vector<double> drawn;
  drawn.reserve(shares.size());
  uint64_t samples_left = samples;
  double share_left = 1;
  for (const double share : shares) {
    const uint64_t count = share >= share_left ? samples_left
                                               : std::binomial_distribution<uint64_t>(
                                                     samples_left, share / share_left)(random);
    drawn.push_back(static_cast<double>(count) / samples);
    samples_left -= count;
    share_left -= share;
  }
  return drawn;
}

}  // namespace

double EntropyBits(absl::Span<const double> amounts) {
  const double all = std::reduce(amounts.begin(), amounts.end());
  double bits = 0;
  for (const double amount : amounts) {
    if (amount > 0) bits += amount / all * std::log2(all / amount);
  }
  return bits;
}

std::vector<size_t> TopEntries(absl::Span<const double> amounts, size_t top) {
  std::vector<size_t> order;
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] > 0) order.push_back(i);
  }
  top = std::min(top, order.size());
  std::ranges::partial_sort(order, order.begin() + top, {},
                            [&](size_t i) { return std::pair(-amounts[i], i); });
  order.resize(top);
  return order;
}

double ManhattanDistance(absl::Span<const double> x, absl::Span<const double> y) {
  double distance = 0;
  for (size_t i = 0; i < x.size(); ++i) distance += std::abs(x[i] - y[i]);
  return distance;
}

double DistanceByChance(const SampledShares& x, const SampledShares& y) {
  double deviations = 0;
  for (size_t i = 0; i < x.shares.size(); ++i) {
    const double pooled =
        (x.shares[i] * x.samples + y.shares[i] * y.samples) / (x.samples + y.samples);
    deviations += std::sqrt(std::max(0.0, pooled * (1 - pooled)));
  }
  // The mean size of a normal error is sqrt(2 / pi) of its standard deviation.
  return deviations * std::sqrt((1 / x.samples + 1 / y.samples) * 2 / std::numbers::pi);
}

double SamplingLaw::DistanceAt(double samples) const { return c / std::sqrt(samples); }

double SamplingLaw::SamplesFor(double distance) const {
  return std::ceil(c * c / (distance * distance));
}

std::optional<SamplingLaw> FitSamplingLaw(std::vector<SamplingLaw::Point> points) {
  std::erase_if(points,
                [](const auto& point) { return point.samples == 0 || point.distance <= 0; });
  double mean_x = 0;
  double mean_y = 0;
  for (const auto& [samples, distance] : points) {
    mean_x += std::log(samples) / points.size();
    mean_y += std::log(distance) / points.size();
  }
  double xx = 0;
  double xy = 0;
  for (const auto& [samples, distance] : points) {
    const double x = std::log(samples) - mean_x;
    xx += x * x;
    xy += x * (std::log(distance) - mean_y);
  }
  if (xx < 1e-12) return std::nullopt;
  return SamplingLaw{std::exp(mean_y + mean_x / 2), xy / xx, std::move(points)};
}

std::optional<SamplingLaw> MeasureSamplingLaw(const SampledShares& profile) {
  constexpr int kDraws = 200;
  constexpr int kSizes = 6;
  constexpr int kGrowth = 4;
  constexpr double kLeastSamples = 100;
  if (profile.shares.empty() || std::ranges::max(profile.shares) >= 1) return std::nullopt;
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<SamplingLaw::Point> points;
  for (auto size = static_cast<uint64_t>(std::llround(profile.samples));
       size >= kLeastSamples && points.size() < kSizes; size /= kGrowth) {
    double sum = 0;
    for (int i = 0; i < kDraws; ++i) {
      sum += ManhattanDistance(profile.shares, DrawShares(profile.shares, size, random));
    }
    points.insert(points.begin(), {size, sum / kDraws});
  }
  return FitSamplingLaw(std::move(points));
}

std::optional<double> RatioSums::Error() const {
  if (windows < kLeastWindows || y <= 0) return std::nullopt;
  const double ratio = x / y;
  const double residuals = std::max(0.0, xx - 2 * ratio * xy + ratio * ratio * yy);
  return DeviationsFor95Percent(windows - 1) * std::sqrt(residuals * windows / (windows - 1)) / y;
}

std::optional<double> RatioSums::Variation() const {
  if (windows < kLeastWindows || x <= 0 || y <= 0) return std::nullopt;
  const double ratio = x / y;
  return std::sqrt(std::max(0.0, xx_over_y / y - ratio * ratio)) / ratio;
}

}  // namespace wideprof
