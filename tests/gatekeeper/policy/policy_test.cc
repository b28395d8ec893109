// Access, limits and the governor, which need no kernel.
#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_cat.h"
#include "gatekeeper/policy/access.h"
#include "gatekeeper/policy/governor.h"
#include "gatekeeper/policy/limits.h"

namespace wideprof {
namespace {

using testing::EndsWith;

Caller User(uint32_t uid, std::vector<uint32_t> groups = {}) {
  return {.account = absl::StrCat("uid ", uid),
          .uid = uid,
          .gid = uid,
          .groups = std::move(groups),
          .pid_namespace = 0};
}

std::string Outcome(const DaemonConfig& config, const Caller& caller, const TargetRequest& target,
                    Action action = Action::kLive) {
  const absl::StatusOr<Visibility> visibility = Authorize(config, caller, action, target);
  if (visibility.ok()) return DescribeVisibility(*visibility);
  return absl::IsPermissionDenied(visibility.status()) ? "denied" : "failed";
}

const DaemonConfig kConfig = {
    .access = {.machine = {{7}, {50}}, .grants = {{{{}, {60}}, {33}, {"/web"}}}}};

TEST(AccessTest, GivesEachCallerWhatTheConfigSays) {
  const TargetRequest all = {.whole_machine = true};
  EXPECT_EQ(Outcome(kConfig, User(1), {}), "your own processes");
  EXPECT_EQ(Outcome(kConfig, User(1), {.uid = 1}), "your own processes");
  EXPECT_EQ(Outcome(kConfig, User(1), {.uid = 33}), "denied");
  EXPECT_EQ(Outcome(kConfig, User(1), all, Action::kHistory), "denied");
  EXPECT_EQ(Outcome(kConfig, User(1, {60}), {.uid = 33}),
            "your own processes, the processes of uid 33 and cgroup /web");
  EXPECT_EQ(Outcome(kConfig, User(1, {60}), all), "denied");
  EXPECT_EQ(Outcome(kConfig, User(0), all), "denied");
  EXPECT_EQ(Outcome(kConfig, Caller(), {}), "denied");
  EXPECT_EQ(Outcome({.access = {.own_processes = false}}, User(1), {}), "denied");
  for (const Action action : {Action::kRawDumps, Action::kFetchBinary}) {
    EXPECT_EQ(Outcome(kConfig, User(1, {60}), {}, action), "denied");
    for (const Caller& caller : {User(7), User(50), User(1, {2, 50}), Caller{.is_root = true}}) {
      EXPECT_EQ(Outcome(kConfig, caller, all, action), "the whole machine");
    }
  }
  EXPECT_THAT(std::string(Authorize(kConfig, User(1), Action::kLive, all).status().message()),
              EndsWith("or ask for: usermod -aG wideprof $(id -nu 1)"));
}

TEST(AccessTest, EachRightOpensOnlyItsActions) {
  const std::pair<Action, Rights> needs[] = {{Action::kLive, {.profile = true}},
                                             {Action::kHistory, {.read = true}},
                                             {Action::kRawDumps, {.read = true}},
                                             {Action::kFetchBinary, {.binaries = true}}};
  for (const auto& [action, needed] : needs) {
    for (const auto& [other, held] : needs) {
      EXPECT_EQ(Outcome(kConfig, {.remote = Caller::Remote{"c", held}}, {}, action),
                held == needed ? "the whole machine" : "denied");
    }
  }
}

TEST(AccessTest, JudgesATaskByItsOwnerNamespaceAndCgroup) {
  Caller caller = User(1, {60});
  caller.pid_namespace = 5;
  const Visibility visibility = Authorize(kConfig, caller, Action::kLive, {}).value();
  const auto allows = [&](const Thread& task) {
    return AuthorizeTask(kConfig, caller, visibility, 9, {task}).ok();
  };
  EXPECT_FALSE(visibility.kernel_stacks);
  EXPECT_TRUE(allows({.owner = Owner{1, 1}, .pid_namespace = 5}));
  EXPECT_FALSE(allows({.owner = Owner{1, 1}, .pid_namespace = 6}));
  EXPECT_FALSE(allows({.pid_namespace = 5, .cgroup = "/website"}));
  EXPECT_TRUE(allows({.cgroup = "/web/a"}));
}

class LedgerTest : public testing::Test {
 protected:
  absl::StatusOr<Ticket> Admit(int64_t now_s, int64_t duration_s, uint32_t uid = 1) {
    return ledger_.Admit(limits_, User(uid), {.duration_ns = duration_s * kSecondNs},
                         now_s * kSecondNs);
  }
  static std::string Why(const absl::StatusOr<Ticket>& ticket) {
    if (ticket.ok()) return "admitted";
    EXPECT_TRUE(absl::IsResourceExhausted(ticket.status()));
    const Refusal refusal = RefusalOf(ticket.status()).value();
    EXPECT_THAT(std::string(ticket.status().message()), testing::HasSubstr(refusal.limit));
    return absl::StrCat(refusal.limit, " ", refusal.retry_after_s);
  }

  LimitsConfig limits_;
  Ledger ledger_;
};

TEST_F(LedgerTest, CapsEachKindOfEvent) {
  limits_.max_counter_frequency_hz = 49;
  limits_.max_software_frequency_hz = 9;
  const auto why = [&](const Demand& demand) {
    return Why(Ledger().Admit(limits_, User(1), demand, 0));
  };
  using enum EventKind;
  EXPECT_EQ(why({{kCpu}, 199}), "admitted");
  EXPECT_EQ(why({{kCpu}, 200}), "max_frequency_hz 0");
  EXPECT_EQ(why({{kCpu}, 0, 5'000'000}), "max_frequency_hz 0");
  EXPECT_EQ(why({{kCpu, kCounter}, 50}), "max_counter_frequency_hz 0");
  EXPECT_EQ(why({{kSoftware}, 10}), "max_software_frequency_hz 0");
  EXPECT_EQ(why({{kCounter}, 0, 1000}), "min_counter_period 0");
  EXPECT_EQ(why({{kSoftware}, 0, 1}), "min_software_period 0");
  EXPECT_EQ(why({.duration_ns = 301 * kSecondNs}), "max_duration 0");
  EXPECT_EQ(ledger_.Admit(limits_, User(1), {{kCpu, kCounter}}, 0)->frequency_hz, 49);
  EXPECT_EQ(ledger_.Admit(limits_, {.is_root = true}, {{kCpu}, 9999}, 0)->duration_ns, 0);
}

TEST_F(LedgerTest, CapsConcurrencyAndReadsApart) {
  limits_.max_concurrent = 3;
  const Ticket first = Admit(0, 30).value();
  EXPECT_EQ(Why(Admit(0, 60)), "admitted");
  EXPECT_EQ(Why(Admit(10, 1)), "max_concurrent_per_user 20");
  EXPECT_EQ(Why(Admit(10, 5, 2)), "admitted");
  EXPECT_EQ(Why(Admit(10, 5, 3)), "max_concurrent 5");
  ledger_.Finish(first, 0);
  EXPECT_EQ(Why(Admit(10, 1)), "admitted");
  const Ticket read = ledger_.AdmitRead(limits_, User(1)).value();
  EXPECT_EQ(Why(ledger_.AdmitRead(limits_, User(1))), "admitted");
  EXPECT_EQ(Why(ledger_.AdmitRead(limits_, User(1))), "max_concurrent_reads_per_user 1");
  ledger_.Finish(read, 0);
  EXPECT_EQ(Why(ledger_.AdmitRead(limits_, User(1))), "admitted");
}

TEST_F(LedgerTest, ReservesRefundsAndChargesAMinimum) {
  limits_.seconds_per_hour_per_user = 100;
  const Ticket all = Admit(0, 0).value();
  EXPECT_EQ(all.duration_ns, 100 * kSecondNs);
  EXPECT_EQ(all.ended_by, "seconds_per_hour_per_user");
  EXPECT_FALSE(Admit(1, 1).ok());
  ledger_.Finish(all, 60 * kSecondNs);
  ledger_.Finish(all, 60 * kSecondNs);
  EXPECT_EQ(Why(Admit(60, 41)), "seconds_per_hour_per_user 3600");
  for (int i = 0; i < 40; ++i) ledger_.Finish(Admit(60, 0).value(), 60 * kSecondNs);
  EXPECT_EQ(Why(Admit(3659, 0)), "seconds_per_hour_per_user 1");
  EXPECT_EQ(Why(Admit(3660, 100)), "admitted");
}

TEST_F(LedgerTest, NoHourHoldsMoreThanTheBudgetAndRetriesSucceed) {
  std::mt19937 random(1);
  std::vector<int> used(40 * 3600);
  int refusals = 0;
  for (int64_t now = 0; now < 36 * 3600; now += random() % 100) {
    const int64_t asked = 1 + random() % 300;
    absl::StatusOr<Ticket> ticket = Admit(now, asked);
    if (!ticket.ok()) {
      ++refusals;
      now += RefusalOf(ticket.status())->retry_after_s;
      ASSERT_FALSE(Admit(now - 1, asked).ok());
      ticket = Admit(now, asked);
    }
    for (const int64_t end = now + 1 + random() % asked; now < end; ++now) used[now] = 1;
    ledger_.Finish(ticket.value(), now * kSecondNs);
  }
  int in_hour = 0;
  int most = 0;
  for (size_t s = 0; s < used.size(); ++s) {
    most = std::max(most, in_hour += used[s] - (s >= 3600 ? used[s - 3600] : 0));
  }
  EXPECT_GT(refusals, 50);
  EXPECT_THAT(most, testing::AllOf(testing::Gt(800), testing::Le(900)));
}

TEST_F(LedgerTest, ACrowdOfUidsNeitherFlushesNorSwellsIt) {
  limits_.seconds_per_hour_per_user = 10;
  ledger_.Finish(Admit(0, 10).value(), 10 * kSecondNs);
  for (uint32_t uid = 2; uid < 3 * Ledger::kMaxAccounts; ++uid) {
    if (const auto ticket = Admit(100, 1, uid); ticket.ok()) ledger_.Finish(*ticket, 0);
  }
  EXPECT_EQ(ledger_.accounts(), Ledger::kMaxAccounts + 1);
  EXPECT_FALSE(Admit(200, 1).ok());
  EXPECT_TRUE(Admit(200, 1, 2).ok());
  EXPECT_TRUE(Admit(4000, 1, 99'999).ok());
  EXPECT_EQ(ledger_.accounts(), 0);
}

// Four CPUs with a budget of 1%, so 40 ms a second.
class GovernorTest : public testing::Test {
 protected:
  struct Outcome {
    double percent = 0;
    double least_factor = 1;
    double greatest_factor = 0;
  };

  Outcome Run(int seconds) {
    Outcome outcome;
    for (int second = 0; second < seconds; ++second) {
      const double factor = governor_.Tick(reading_, 1);
      outcome.least_factor = std::min(outcome.least_factor, factor);
      outcome.greatest_factor = std::max(outcome.greatest_factor, factor);
      const double firings = 4 * std::max(reading_.reserved_hz, factor * reading_.wanted_hz);
      const double noise = std::uniform_real_distribution(0.8, 1.2)(random_);
      const double cost_ns = fixed_ns_ + firings * firing_ns_ * noise;
      reading_.now_ns += kSecondNs;
      reading_.firings += firings;
      reading_.cost_ns += cost_ns;
      outcome.percent += 100 * cost_ns / 4e9 / seconds;
    }
    return outcome;
  }

  Governor governor_;
  Governor::Reading reading_ = {.cpus = 4, .wanted_hz = 199, .reserved_hz = 19};
  double firing_ns_ = 20'000;
  double fixed_ns_ = 1e6;
  std::mt19937 random_{1};
};

TEST_F(GovernorTest, LeavesAloneWhatFitsAndABurstAtTheStart) {
  fixed_ns_ = 150e6;
  EXPECT_EQ(Run(1).least_factor, 1);
  fixed_ns_ = 1e6;
  EXPECT_EQ(Run(100).least_factor, 1);
}

TEST_F(GovernorTest, SettlesOnTheBudgetAndRecovers) {
  for (const double firing_ns : {70e3, 150e3, 400e3}) {
    for (const double fixed_ns : {0.0, 5e6}) {
      SCOPED_TRACE(absl::StrCat(firing_ns, " ", fixed_ns));
      firing_ns_ = firing_ns;
      fixed_ns_ = fixed_ns;
      EXPECT_LT(Run(40).percent, 1.35);
      const Outcome steady = Run(300);
      EXPECT_NEAR(steady.percent, 1, 0.02);
      EXPECT_LT(steady.greatest_factor / steady.least_factor, 1.5);
      firing_ns_ = 20e3;
      Run(15);
      EXPECT_EQ(Run(30).least_factor, 1);
    }
  }
}

TEST_F(GovernorTest, StopsAtTheReservedRate) {
  firing_ns_ = 2e6;
  Run(10);
  const Outcome outcome = Run(50);
  EXPECT_NEAR(outcome.least_factor * 199, 19, 2);
  EXPECT_NEAR(outcome.greatest_factor * 199, 19, 2);
  reading_.wanted_hz = 19;
  EXPECT_EQ(Run(1).least_factor, 1);
}

}  // namespace
}  // namespace wideprof
