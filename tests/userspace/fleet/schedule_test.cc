// A fleet whose true profile is known, run through the real schedule with no network.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "userspace/fleet/schedule/profile_schedule.h"

namespace wideprof::fleet {
namespace {

using Purpose = ProfileOrder::Purpose;

constexpr int64_t kMinuteNs = 60 * kSecondNs;
constexpr int64_t kStartNs = 30'000'000 * kMinuteNs;
constexpr size_t kFunctions = 5;
using Amounts = std::array<double, kFunctions>;

// As measured by the benchmarks `daemon` and `further-sample`.
constexpr double kMachineShareAt19Hz = 0.00036;
constexpr double kSecondsPerSample = 7e-6;
constexpr double kCores = 64;

double Seconds(int64_t ns) { return static_cast<double>(ns) / kSecondNs; }
double Sum(const Amounts& amounts) { return std::reduce(amounts.begin(), amounts.end()); }

struct SimulatedHost {
  std::string url;
  std::map<std::string, std::string> labels;
  Amounts busy_cores{};  // in each function
  uint32_t failures = 0;
  uint32_t running = 0;
  int asked = 0;
};

class Simulation {
 public:
  explicit Simulation(size_t host_count, uint64_t seed = 1) : random_(seed) {
    config.rounds = {.events = {{"cpu", 19}}, .seed = seed};
    std::mt19937_64 shape(7);
    for (size_t i = 0; i < host_count; ++i) {
      SimulatedHost& host = hosts.emplace_back(absl::StrCat(i));
      host.labels["app"] = i % 10 == 0 ? "rare" : "common";
      // Hosts differ in load and in mix, and the last function runs on a tenth of them.
      const double load = std::uniform_real_distribution(0.1, 0.9)(shape);
      for (size_t f = 0; f < kFunctions; ++f) {
        const bool runs = f + 1 < kFunctions || i % 10 == 0;
        host.busy_cores[f] =
            runs ? load * std::uniform_real_distribution(0.0, 28.0 / (f + 1))(shape) : 0;
      }
    }
  }

  std::vector<Candidate> Candidates() const {
    std::vector<Candidate> all;
    all.reserve(hosts.size());
    for (const SimulatedHost& host : hosts) all.push_back({host.url, host.failures, &host.labels});
    return all;
  }

  // Until every order that was planned for before `end_ns` has ended. Later ones add nothing.
  void Run(int64_t start_ns, int64_t end_ns) {
    ProfileSchedule schedule(config, start_ns);
    std::multimap<int64_t, std::pair<ProfileOrder, bool>> running;
    for (int64_t now = start_ns; now < end_ns + 3 * config.rounds.interval_ns;) {
      while (!running.empty() && running.begin()->first <= now) {
        auto [order, fails] = running.extract(running.begin()).mapped();
        SimulatedHost& host = hosts[std::stoi(order.url)];
        --host.running;
        if (!fails && order.purpose == Purpose::kRound && order.planned_ns < end_ns)
          Sample(host, order);
        const ProfileOutcome outcome = fails ? ProfileOutcome::kFailed : ProfileOutcome::kSucceeded;
        host.failures = FailuresAfter(host.failures, order, outcome);
        schedule.Finish(order, outcome, now);
      }
      for (ProfileOrder& order : schedule.TakeDue(now, [&] { return Candidates(); })) {
        SimulatedHost& host = hosts[std::stoi(order.url)];
        ++host.asked;
        most_on_one_host = std::max(most_on_one_host, ++host.running);
        started.emplace_back(now, order);
        const bool fails = is_failing(std::stoi(order.url), now);
        running.emplace(now + (fails ? kMillisecondNs : *order.request.duration_ns),
                        std::pair(order, fails));
      }
      most_at_once = std::max(most_at_once, running.size());
      now = std::min(schedule.next_ns(), running.empty() ? INT64_MAX : running.begin()->first);
    }
    trips = schedule.breaker().trips();
    missed = schedule.missed();
  }

  Amounts TrueCores() const {
    Amounts total{};
    for (const SimulatedHost& host : hosts) {
      for (size_t f = 0; f < kFunctions; ++f) total[f] += host.busy_cores[f];
    }
    return total;
  }

  // The standard error of a function's share: that of a ratio estimate from a sample of the hosts
  // in each round, and that of counting samples.
  double PredictedError(size_t f, int rounds) const {
    const double total = Sum(TrueCores());
    const double share = TrueCores()[f] / total;
    const double chance = config.rounds.share;
    double spread = 0;
    for (const SimulatedHost& host : hosts)
      spread += std::pow(host.busy_cores[f] - share * Sum(host.busy_cores), 2);
    const double expected_samples =
        rounds * chance * total * Seconds(config.rounds.duration_ns) * 19;
    return std::sqrt((1 - chance) / chance * spread / total / total / rounds +
                     share * (1 - share) / expected_samples);
  }

  CollectConfig config;
  std::vector<SimulatedHost> hosts;
  std::function<bool(int, int64_t)> is_failing = [](int, int64_t) { return false; };

  Amounts core_seconds{};  // as the store would sum them
  double cost_core_seconds = 0;
  std::set<std::string> keys;
  std::vector<std::pair<int64_t, ProfileOrder>> started;
  uint32_t most_on_one_host = 0;
  size_t most_at_once = 0;
  uint64_t trips = 0;
  uint64_t missed = 0;

 private:
  void Sample(const SimulatedHost& host, const ProfileOrder& order) {
    if (!keys.insert(order.key).second) return;
    const double seconds = Seconds(*order.request.duration_ns);
    const double hertz = order.request.frequency_hz;
    for (size_t f = 0; f < kFunctions; ++f) {
      if (host.busy_cores[f] == 0) continue;
      const int samples = std::poisson_distribution(host.busy_cores[f] * seconds * hertz)(random_);
      core_seconds[f] += samples / hertz * order.weight;
    }
    // As if every core were busy.
    cost_core_seconds +=
        kCores * seconds * (kMachineShareAt19Hz + (hertz - 19) * kSecondsPerSample);
  }

  std::mt19937_64 random_;
};

TEST(FleetSimulation, ATenthOfAThousandHostsGivesTheSharesWithinThePredictedError) {
  constexpr int kRounds = 10;
  constexpr int kSeeds = 12;
  double squares = 0;
  double worst = 0;
  double worst_total = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    Simulation fleet(1000, seed);
    fleet.Run(kStartNs, kStartNs + kRounds * kMinuteNs);
    EXPECT_EQ(fleet.keys.size(), 100 * kRounds);
    const Amounts truth = fleet.TrueCores();
    worst_total =
        std::max(worst_total, std::abs(Sum(fleet.core_seconds) / (Sum(truth) * 60 * kRounds) - 1));
    for (size_t f = 0; f < kFunctions; ++f) {
      const double error = fleet.core_seconds[f] / Sum(fleet.core_seconds) - truth[f] / Sum(truth);
      const double deviations = error / fleet.PredictedError(f, kRounds);
      squares += deviations * deviations;
      worst = std::max(worst, std::abs(deviations));
    }
  }
  const double typical = std::sqrt(squares / kSeeds / kFunctions);
  RecordProperty("errors_over_predicted", absl::StrCat(typical, " typical, ", worst, " at worst"));
  RecordProperty("worst_error_of_total", absl::StrCat(worst_total));
  EXPECT_NEAR(typical, 1, 0.3);
  EXPECT_LT(worst, 3.5);
  EXPECT_LT(worst_total, 0.05);
}

TEST(FleetSimulation, TheDefaultRoundsCostUnderAHundredthOfAPercent) {
  for (const uint32_t hertz : {19U, EventRate().frequency_hz}) {
    Simulation fleet(1000);
    fleet.config.rounds.events[0].frequency_hz = hertz;
    fleet.Run(kStartNs, kStartNs + 5 * kMinuteNs);
    const double percent = 100 * fleet.cost_core_seconds / (1000 * kCores * 5 * 60);
    RecordProperty(absl::StrCat("percent_at_", hertz), absl::StrCat(percent));
    EXPECT_THAT(percent, testing::AllOf(testing::Gt(0.0005), testing::Lt(0.01)));
  }
}

TEST(FleetSimulation, RequestsThatFailLeaveTheTotalRight) {
  Simulation fleet(1000);
  fleet.config.breaker.failure_rate = 1;
  std::mt19937 random(3);
  fleet.is_failing = [&](int, int64_t) { return random() % 4 == 0; };
  fleet.Run(kStartNs, kStartNs + 100 * kMinuteNs);
  EXPECT_NEAR(Sum(fleet.core_seconds) / (Sum(fleet.TrueCores()) * 6000), 1, 0.02);
  EXPECT_LT(fleet.missed, 100);
}

TEST(FleetSimulation, HostsThatWereBackedOffCountInFullFromTheMomentThatTheyReturn) {
  constexpr int kDownMinutes = 150;
  Simulation fleet(400);
  fleet.config.breaker.failure_rate = 1;
  fleet.is_failing = [](int host, int64_t) { return host % 2 == 0; };
  const int64_t back_ns = kStartNs + kDownMinutes * kMinuteNs;
  fleet.Run(kStartNs, back_ns);
  // With four tries each, they would have had four times the requests of the others.
  int dead_requests = 0;
  for (size_t i = 0; i < fleet.hosts.size(); i += 2) dead_requests += fleet.hosts[i].asked;
  EXPECT_LT(dead_requests, 0.35 * 4 * 200 * 0.1 * kDownMinutes);

  fleet.is_failing = [](int, int64_t) { return false; };
  fleet.core_seconds = {};
  fleet.Run(back_ns + 10 * kMinuteNs, back_ns + 70 * kMinuteNs);
  EXPECT_NEAR(Sum(fleet.core_seconds) / (Sum(fleet.TrueCores()) * 3600), 1, 0.08);
}

TEST(FleetSimulation, ARestartNeitherRepeatsNorLosesAPick) {
  Simulation whole(300);
  whole.Run(kStartNs, kStartNs + 4 * kMinuteNs);
  Simulation parts(300);
  parts.Run(kStartNs, kStartNs + 100 * kSecondNs);
  parts.Run(kStartNs + 80 * kSecondNs, kStartNs + 4 * kMinuteNs);
  EXPECT_EQ(parts.keys, whole.keys);
}

TEST(FleetSimulation, EventsTakeTurnsOrRunTogetherUpToTheLimits) {
  for (const uint32_t at_once : {1, 2}) {
    Simulation fleet(200);
    fleet.config.rounds.events = {{"cpu", 19}, {"cycles", 49}, {"instructions", 1, 1000}};
    fleet.config.rounds.events_at_once = at_once;
    fleet.config.max_profiles = 12;
    fleet.Run(kStartNs, kStartNs + 10 * kMinuteNs);
    EXPECT_EQ(fleet.most_on_one_host, at_once);
    EXPECT_EQ(fleet.most_at_once, 12);
    EXPECT_EQ(fleet.keys.size(), 3 * 20 * 10);
  }
}

TEST(FleetSimulation, PicksStartAtEveryMomentOfARoundAlike) {
  Simulation fleet(1000);
  fleet.Run(kStartNs, kStartNs + 60 * kMinuteNs);
  std::array<double, 6> counts{};
  for (const auto& [time_ns, order] : fleet.started)
    ++counts[time_ns % kMinuteNs / (10 * kSecondNs)];
  EXPECT_THAT(counts, testing::Each(testing::DoubleNear(fleet.started.size() / 6.0, 120)));
}

TEST(FleetSimulation, TheBreakerAllowsOnlyProbesUntilTheySucceed) {
  Simulation fleet(1000);
  const int64_t bad_ns = kStartNs + 2 * kMinuteNs;
  const int64_t good_ns = bad_ns + 10 * kMinuteNs;
  fleet.is_failing = [&](int, int64_t now) { return now >= bad_ns && now < good_ns; };
  fleet.Run(kStartNs, good_ns + 2 * kMinuteNs);
  int probes = 0;
  int afterwards = 0;
  for (const auto& [time_ns, order] : fleet.started) {
    if (time_ns > bad_ns + 30 * kSecondNs && time_ns < good_ns) {
      EXPECT_EQ(order.purpose, Purpose::kProbe);
      ++probes;
    }
    afterwards += time_ns >= good_ns ? 1 : 0;
  }
  EXPECT_NEAR(probes, 19, 1);
  EXPECT_GT(afterwards, 400);
  EXPECT_EQ(fleet.trips, 1);
  EXPECT_GT(fleet.missed, 800);
}

TEST(FleetSimulation, ACampaignCoversItsHostsForItsTimeOnce) {
  Simulation fleet(50);
  fleet.config.rounds.events.clear();
  const int64_t begin_ns = kStartNs + 7 * kSecondNs;
  fleet.config.campaigns = {{.name = "c",
                             .match = {{"app", "rare"}},
                             .start_unix_ns = begin_ns,
                             .duration_ns = 150 * kSecondNs}};
  fleet.Run(kStartNs, kStartNs + 10 * kMinuteNs);
  std::map<std::string, int64_t> covered_until_ns;
  for (const auto& [time_ns, order] : fleet.started) {
    int64_t& until_ns = covered_until_ns.emplace(order.url, begin_ns).first->second;
    EXPECT_EQ(std::exchange(until_ns, time_ns + *order.request.duration_ns), time_ns);
    EXPECT_EQ(order.weight, 1);
  }
  EXPECT_THAT(
      covered_until_ns,
      testing::AllOf(testing::SizeIs(5), testing::Each(testing::Pair(testing::EndsWith("0"),
                                                                     begin_ns + 150 * kSecondNs))));
}

}  // namespace
}  // namespace wideprof::fleet
