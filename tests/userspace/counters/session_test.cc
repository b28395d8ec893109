#include "userspace/counters/session.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include "userspace/base/clock.h"
#include "userspace/base/subprocess.h"
#include "userspace/sampler/host.h"

namespace wideprof {
namespace {

constexpr uint32_t kUser = 54321;

// The share of a short command's CPU time that its rows give to kUser.
double OwnedShare(const char* ids) {
  auto command = HeldCommand::Fork({"setpriv", ids, "--regid=54321", "--clear-groups", "sh", "-pc",
                                    "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"})
                     .value();
  const auto loop = EventLoop::Create().value();
  const Target target = {.pids = {static_cast<uint32_t>(command.pid())}};
  const auto session = CountingSession::Start({target}, *loop).value();
  EXPECT_TRUE(command.Release().ok());
  while (!command.Reap()) loop->RunOnce(MonotonicNs() + 50 * kMillisecondNs);
  double owned_ns = 0;
  double all_ns = 0;
  const std::vector<CounterRow> rows = session->Read().value();
  for (const CounterRow& row : rows) {
    if (!row.task) continue;
    EXPECT_NE(row.task->pid_namespace, 0);
    EXPECT_TRUE(row.task->cgroup.starts_with('/'));
    all_ns += row.usage.cpu_ns;
    if (row.task->owner == Owner{kUser, kUser}) owned_ns += row.usage.cpu_ns;
  }
  return owned_ns / all_ns;
}

TEST(CountingSession, ALifeFromExecToExitHasItsOwnerUnlessItsIdsDiffer) {
  if (const absl::Status status = CheckHost(); !status.ok()) {
    ASSERT_STRNE(std::getenv("CI"), "true") << status;
    GTEST_SKIP() << status;
  }
  EXPECT_GT(OwnedShare("--reuid=54321"), 0.7);
  EXPECT_EQ(OwnedShare("--ruid=54321"), 0);
}

}  // namespace
}  // namespace wideprof
