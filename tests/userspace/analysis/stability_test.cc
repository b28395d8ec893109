#include "userspace/analysis/stability.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "userspace/analysis/diff.h"

namespace wideprof {
namespace {

using testing::ElementsAre;

// Sample by sample, unlike the code under test.
SampledShares Draw(const std::vector<double>& shares, int samples, std::mt19937& random) {
  std::discrete_distribution<size_t> pick(shares.begin(), shares.end());
  SampledShares drawn = {std::vector<double>(shares.size()), static_cast<double>(samples)};
  for (int i = 0; i < samples; ++i) drawn.shares[pick(random)] += 1.0 / samples;
  return drawn;
}

class StabilityTest : public testing::Test {
 protected:
  const std::vector<double> shares_ = {0.4, 0.25, 0.15, 0.1, 0.06, 0.04};
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed)
};

TEST_F(StabilityTest, EntropyOfKnownDistributions) {
  EXPECT_EQ(EntropyBits({}), 0);
  EXPECT_EQ(EntropyBits({0, 5, 0}), 0);
  EXPECT_NEAR(EntropyBits(std::vector<double>(1024, 3)), 10, 1e-9);
  EXPECT_DOUBLE_EQ(EntropyBits({4, 2, 1, 1}), 1.75);
  EXPECT_NEAR(EntropyBits({11, 89}), 0.499916, 1e-6);
}

TEST_F(StabilityTest, DistanceIsOverTheLargestEntries) {
  EXPECT_THAT(TopEntries({1, 0, 7, 3, 3}, 3), ElementsAre(2, 3, 4));
  EXPECT_THAT(TopEntries({0, 2}, 5), ElementsAre(1));
  EXPECT_EQ(ManhattanDistance(shares_, shares_), 0);
  EXPECT_EQ(ManhattanDistance({1, 0}, {0, 1}), 2);
  EXPECT_DOUBLE_EQ(ManhattanDistance({0.5, 0.25}, {0.25, 0.375}), 0.375);
}

TEST_F(StabilityTest, ChanceGivesThePredictedDistance) {
  double found = 0;
  double predicted = 0;
  for (int i = 0; i < 400; ++i) {
    const SampledShares x = Draw(shares_, 900, random_);
    const SampledShares y = Draw(shares_, 300, random_);
    found += ManhattanDistance(x.shares, y.shares);
    predicted += DistanceByChance(x, y);
  }
  EXPECT_NEAR(found / predicted, 1, 0.06);
}

TEST_F(StabilityTest, FitsAnExactLawAndShowsAnotherPower) {
  const auto law = FitSamplingLaw({{100, 0.3}, {10'000, 0.03}, {1'000'000, 0.003}, {5, 0}});
  ASSERT_TRUE(law);
  EXPECT_NEAR(law->c, 3, 1e-9);
  EXPECT_NEAR(law->exponent, -0.5, 1e-9);
  EXPECT_NEAR(law->SamplesFor(0.01), 90'000, 1);
  EXPECT_NEAR(FitSamplingLaw({{10, 0.1}, {100, 0.01}})->exponent, -1, 1e-9);
  EXPECT_FALSE(FitSamplingLaw({{100, 0.3}, {100, 0.2}}));
  EXPECT_FALSE(FitSamplingLaw({}));
}

TEST_F(StabilityTest, TheLawOfEqualEntriesIsTheKnownOne) {
  // For k of n equal entries, C is k sqrt(2 / pi) sqrt(p (1 - p)).
  const auto law = MeasureSamplingLaw({std::vector<double>(16, 1.0 / 64), 1e12});
  ASSERT_TRUE(law);
  EXPECT_NEAR(law->c / (16 * std::sqrt(2 / std::numbers::pi * 63) / 64), 1, 0.03);
  EXPECT_NEAR(law->exponent, -0.5, 0.02);
  EXPECT_FALSE(MeasureSamplingLaw({{1}, 1e6}));
  EXPECT_FALSE(MeasureSamplingLaw({shares_, 150}));
}

TEST_F(StabilityTest, TheSamplesNeededGiveTheWantedDistance) {
  const int needed = MeasureSamplingLaw({shares_, 1e6})->SamplesFor(0.05);
  double sum = 0;
  for (int i = 0; i < 300; ++i)
    sum += ManhattanDistance(shares_, Draw(shares_, needed, random_).shares);
  EXPECT_NEAR(sum / 300, 0.05, 0.004);
}

TEST_F(StabilityTest, ErrorOfAShareIsTheBinomialOne) {
  EXPECT_NEAR(ErrorOfShare({{200 * 5, 200 * 25}, {1000 * 5, 1000 * 25}}),
              1.96 * std::sqrt(0.2 * 0.8 / 1000), 1e-12);
  EXPECT_EQ(ErrorOfShare({}), 0);
}

void AddWindow(double x, double y, RatioSums& to) {
  to = {to.windows + 1,          to.x + x, to.y + y, to.xx + x * x, to.xy + x * y, to.yy + y * y,
        to.xx_over_y + x * x / y};
}

TEST_F(StabilityTest, ARatiosIntervalHoldsTheTruthNineteenTimesInTwenty) {
  std::normal_distribution<double> ratio(1.5, 0.15);
  std::uniform_real_distribution<double> size(1e9, 2e9);
  constexpr int kTries = 3000;
  for (const int windows : {5, 40}) {
    double held = 0;
    double variation = 0;
    for (int i = 0; i < kTries; ++i) {
      RatioSums sums;
      for (int window = 0; window < windows; ++window) {
        const double y = size(random_);
        AddWindow(y * ratio(random_), y, sums);
      }
      held += std::abs(sums.x / sums.y - 1.5) <= *sums.Error();
      variation += *sums.Variation();
    }
    EXPECT_NEAR(held / kTries, 0.95, 0.02) << windows;
    if (windows == 40) {
      EXPECT_NEAR(variation / kTries, 0.1, 0.004);
    }
  }
}

TEST_F(StabilityTest, AFewWindowsSayNothingOfSteadiness) {
  RatioSums sums;
  for (int i = 1; i <= 4; ++i) AddWindow(3 * i, 2 * i, sums);
  EXPECT_FALSE(sums.Error());
  EXPECT_FALSE(sums.Variation());
  AddWindow(3, 2, sums);
  EXPECT_EQ(sums.Error(), 0);
  EXPECT_EQ(sums.Variation(), 0);
}

}  // namespace
}  // namespace wideprof
