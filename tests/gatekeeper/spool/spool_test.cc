#include "gatekeeper/spool/spool.h"

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "gatekeeper/spool/thinning.h"
#include "tests/gatekeeper/scratch_folder.h"
#include "tests/gatekeeper/spool/windows.h"

namespace wideprof {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// What the daemon has of a spool.
struct OpenSpool {
  OpenSpool(const std::string& state_dir, SpoolLimits limits)
      : spool(Spool::Open(*loop, *runner, state_dir, limits).value()) {}

  Spool* operator->() { return spool.get(); }
  void Settle() {
    for (spool->Tick(); !spool->idle(); spool->Tick()) loop->RunOnce(MonotonicNs() + kSecondNs);
  }
  void Store(const std::string& dump) {
    spool->Add(dump);
    Settle();
  }

  std::unique_ptr<JobRunner> runner = JobRunner::Start().value();
  std::unique_ptr<EventLoop> loop = EventLoop::Create().value();
  std::unique_ptr<Spool> spool;
};

void ExpectAllWhole(const std::string& folder, const SpoolIndex& index) {
  for (SpoolWindow window : index.windows) {
    const Dump dump = ReadWindow(folder, window).value();
    EXPECT_TRUE(dump.whole);
    EXPECT_EQ(dump.profile.header.start_unix_ns, window.start_unix_ns);
    EXPECT_NEAR(WeightOf(dump.profile), 400'000, 16'000);
  }
}

class SpoolTest : public testing::Test {
 protected:
  UpkeepReport KeepUp(SpoolLimits limits, BootTime now, const std::string& dump = "") {
    UpkeepReport report = KeepUpSpool(folder_, {limits, now}, dump);
    EXPECT_TRUE(report.status.ok()) << report.status;
    return report;
  }

  ScratchFolder state_;
  const std::string folder_ = state_ / "spool";
  const std::string dump_ = DumpOf(WindowOfMinute(0));
};

TEST(SpoolIndexTest, ListsInPagesAndReportsGaps) {
  const SpoolIndex index = {7, 10, {{{7, 3}}, {{7, 4}}, {{7, 7}}}};
  const SpoolListing first = index.ListAfter({7, 1}, 2);
  EXPECT_THAT(first.gaps, ElementsAre(SpoolGap{2, 2}));
  EXPECT_THAT(first.windows, ElementsAre(index.windows[0], index.windows[1]));
  EXPECT_TRUE(first.has_more);
  const SpoolListing second = index.ListAfter(first.next, 2);
  EXPECT_THAT(second.gaps, ElementsAre(SpoolGap{5, 6}, SpoolGap{8, 9}));
  EXPECT_FALSE(second.has_more || second.is_foreign_epoch);
  const SpoolListing third = index.ListAfter(second.next, 2);
  EXPECT_TRUE(third.windows.empty() && third.gaps.empty() && third.next == second.next);
  EXPECT_THAT(index.ListAfter({}, 1).gaps, IsEmpty());
  EXPECT_FALSE(index.ListAfter({}, 1).is_foreign_epoch);
  for (const SpoolCursor foreign : {SpoolCursor{8, 5}, {7, 10}}) {
    EXPECT_TRUE(index.ListAfter(foreign, 9).is_foreign_epoch);
    EXPECT_EQ(index.ListAfter(foreign, 9).windows, index.windows);
  }
  EXPECT_FALSE(index.Find({8, 3}).ok());
  EXPECT_EQ(SpoolCursor::Parse(second.next.ToString()).value(), second.next);
  for (const char* text : {"", "7-1", "../a", "0000000000000007-1-1", "0000000000000007--1"}) {
    EXPECT_FALSE(SpoolCursor::Parse(text).ok()) << text;
  }
}

TEST_F(SpoolTest, ListsAWindowOnlyOnceStoredAndKeepsASecondDaemonOut) {
  OpenSpool spool(state_.path(), kRoomy);
  EXPECT_THAT(Spool::Open(*spool.loop, *spool.runner, state_.path(), kRoomy).status().ToString(),
              testing::HasSubstr("another wideprofd"));
  for (int i = 0; i < 11; ++i) spool->Add(dump_);
  EXPECT_THAT(spool->index().windows, IsEmpty());
  EXPECT_EQ(spool->unstored_dumps().size(), 8);
  spool.Settle();
  spool.Store("not a dump");
  EXPECT_FALSE(spool->health().ok());
  EXPECT_EQ(spool->counters().written, 8);
  EXPECT_EQ(spool->counters().lost, 4);
  EXPECT_THAT(spool->index().ListAfter({}, 99).gaps, ElementsAre(SpoolGap{2, 4}, SpoolGap{12, 12}));
  std::string sent;
  ASSERT_TRUE(SendWindow(folder_, spool->index().windows[0], AppendTo(sent)).ok());
  EXPECT_EQ(sent, dump_);

  const std::string host_id = spool->host_id();
  const uint64_t epoch = spool->index().epoch;
  std::filesystem::remove_all(folder_);
  spool.Store(dump_);
  EXPECT_NE(spool->index().epoch, epoch);
  EXPECT_TRUE(spool->health().ok());
  spool.spool.reset();
  EXPECT_EQ(OpenSpool(state_.path(), kRoomy)->host_id(), host_id);
}

TEST_F(SpoolTest, AgeIgnoresTheWallClockAndSequencesOutliveEveryWindow) {
  const SpoolLimits limits = {100 * kSecondNs, 1 << 30};
  KeepUp(limits, {1, 500'000}, dump_);
  KeepUp(limits, {1, 510'000}, DumpOf(WindowOfMinute(5'000'000)));
  const SpoolIndex index = KeepUp(limits, {1, 520'000}, DumpOf(WindowOfMinute(-5'000'000))).index;
  EXPECT_EQ(index.windows.size(), 3);
  EXPECT_EQ(KeepUp(limits, {1, 605'000}).index.windows.size(), 2);
  EXPECT_EQ(KeepUp(limits, {2, 5'000}).index.windows.size(), 2);
  const UpkeepReport later = KeepUp(limits, {2, 95'000});
  EXPECT_EQ(later.index.windows.size(), 1);
  EXPECT_THAT(KeepUp(limits, {2, later.due_ms}).index.windows, IsEmpty());
  EXPECT_EQ(KeepUp(limits, {3, 0}, dump_).index.windows.at(0).cursor,
            (SpoolCursor{index.epoch, 4}));
}

TEST_F(SpoolTest, ThinsTheOldestToTheFloorBeforeDroppingAny) {
  const SpoolLimits limits = {kRoomy.retention_ns, 12 * dump_.size()};
  SpoolWindow first = KeepUp(limits, {}, dump_).index.windows.at(0);
  UpkeepReport report;
  for (int minute = 1; report.counters.dropped == 0; ++minute) {
    ASSERT_TRUE(OpenWindow(folder_, first).ok());
    report = KeepUp(limits, {}, DumpOf(WindowOfMinute(minute)));
    ASSERT_LE(report.index.bytes(), limits.max_bytes);
  }
  EXPECT_EQ(first.thinning, kMaxThinning);
  EXPECT_TRUE(absl::IsNotFound(OpenWindow(folder_, first).status()));
  EXPECT_GT(report.index.windows.size(), 24);
  EXPECT_EQ(report.index.windows.back().thinning, 0);
  ExpectAllWhole(folder_, report.index);
}

TEST(ThinningTest, IsUnbiasedForEverySample) {
  const Profile window = WindowOfMinute(0, 13);
  std::map<int64_t, double> mean_weights;
  constexpr int kRuns = 2000;
  for (int seed = 0; seed < kRuns; ++seed) {
    const Profile thinned = ParseDump(ThinWindow(window, 1, 3, seed), "")->profile;
    for (const Sample& sample : thinned.samples) {
      mean_weights[sample.time_us] += 1.0 * sample.weight / kRuns;
    }
    ASSERT_LE(thinned.threads.size(), thinned.samples.size());
    ASSERT_THAT(thinned.totals.notices, ElementsAre("no PMU", ThinningNotice(3)));
  }
  EXPECT_EQ(mean_weights.size(), 13);
  for (const auto& [time, weight] : mean_weights) EXPECT_NEAR(weight, 1000, 160);
}

TEST_F(SpoolTest, SurvivesKillsAtRandomMoments) {
  const SpoolLimits limits = {kRoomy.retention_ns, 4 * dump_.size()};
  std::mt19937 random(4);
  std::map<uint64_t, int64_t> starts;  // of all that were ever listed, by sequence
  SpoolIndex before = RecoverSpool(folder_, BootTime::Now()).value();
  const auto check = [&](const SpoolWindow& window) {
    EXPECT_EQ(window.cursor.epoch, before.epoch);
    const auto [known, is_new] = starts.emplace(window.cursor.sequence, window.start_unix_ns);
    EXPECT_EQ(known->second, window.start_unix_ns);
    EXPECT_TRUE(!is_new || window.cursor.sequence >= before.next_sequence);
  };
  for (int round = 0; round < 100; ++round) {
    Profile profile = WindowOfMinute(1000 * round);
    std::vector<std::string> dumps;
    for (; dumps.size() < 5; profile.header.start_unix_ns += kWindowNs) {
      dumps.push_back(DumpOf(profile));
    }
    auto [ours, theirs] = SocketPair(SOCK_SEQPACKET).value();
    const pid_t child = fork();
    if (child == 0) {
      for (const std::string& dump : dumps) {
        const UpkeepReport report = KeepUpSpool(folder_, {limits, BootTime::Now()}, dump);
        if (!report.status.ok()) _exit(1);
        WriteAll(theirs.get(), JobMessage(report.index.windows.back())).IgnoreError();
      }
      pause();
    }
    theirs.Reset();
    usleep(random() % 12'000);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_TRUE(WIFSIGNALED(status));

    const SpoolIndex after = RecoverSpool(folder_, BootTime::Now()).value();
    SpoolWindow listed;
    while (read(ours.get(), &listed, sizeof listed) > 0) check(listed);
    EXPECT_TRUE(listed.cursor.epoch == 0 || after.Find(listed.cursor).ok());
    for (const SpoolWindow& window : after.windows) check(window);
    ExpectAllWhole(folder_, after);
    EXPECT_EQ(ListFolder(folder_).size(), after.windows.size() + 1);
    EXPECT_GE(after.next_sequence, before.next_sequence);
    before = after;
  }
  EXPECT_GT(starts.size(), 3);
}

void FillTheDisk(const ScratchFolder& state) {
  const std::string dump = DumpOf(WindowOfMinute(0));
  uint64_t next_sequence = 0;
  {
    OpenSpool spool(state.path(), kRoomy);
    for (int i = 0; i < 60; ++i) spool.Store(dump);
    EXPECT_EQ(spool->counters().written, 60);
    EXPECT_GT(spool->counters().disk_full, 0);
    ExpectAllWhole(spool->folder(), spool->index());
    spool->SetLimits({1, 1 << 30});
    spool.Settle();
    state.Write("filler", std::string(1 << 20, 'x'));
    spool.Store(dump);
    EXPECT_EQ(spool->counters().lost, 1);
    EXPECT_THAT(spool->health().ToString(), testing::HasSubstr("No space left"));
    next_sequence = spool->index().next_sequence;
  }
  OpenSpool restarted(state.path(), kRoomy);
  std::filesystem::remove(state / "filler");
  restarted.Store(dump);
  EXPECT_EQ(next_sequence, 62);
  EXPECT_EQ(restarted->index().windows.at(0).cursor.sequence, 62);
}

TEST_F(SpoolTest, GoesOnOnAFullDisk) {
  constexpr int kCantMount = 77;
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, "") != 0 ||
        mount("tmpfs", state_.path().c_str(), "tmpfs", 0, "size=128k,mode=700") != 0) {
      _exit(kCantMount);
    }
    [&]() noexcept { FillTheDisk(state_); }();
    fflush(stdout);
    _exit(HasFailure() ? 1 : 0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == kCantMount) GTEST_SKIP() << "mounting a small tmpfs needs root";
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace wideprof
