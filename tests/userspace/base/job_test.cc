#include "userspace/base/job.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/job_pool.h"

namespace wideprof {
namespace {

class JobTest : public testing::Test {
 protected:
  // Returns whether the job succeeded.
  bool Run(JobFunction function, std::string request = "", int64_t limit_ns = 20 * kSecondNs) {
    bool succeeded = false;
    EXPECT_TRUE(pool_.Start({function,
                             std::move(request),
                             {},
                             limit_ns,
                             [this](absl::string_view reply) { replies_.emplace_back(reply); },
                             [&](bool ok) { succeeded = ok; }}));
    while (!pool_.idle()) {
      loop_->RunOnce(MonotonicNs() + 20 * kMillisecondNs);
      pool_.Expire(MonotonicNs());
    }
    return succeeded;
  }

  std::unique_ptr<JobRunner> runner_ = JobRunner::Start().value();
  std::unique_ptr<EventLoop> loop_ = EventLoop::Create().value();
  JobPool pool_{*loop_, *runner_, 1};
  std::vector<std::string> replies_;
};

void Echo(JobContext& job) {
  job.Confine();
  job.Reply(job.request());
  job.Reply("");
}

TEST_F(JobTest, PassesLargeAndEmptyMessages) {
  const std::string large(3 << 20, 'x');
  EXPECT_TRUE(Run(Echo, large));
  EXPECT_TRUE(replies_ == (std::vector<std::string>{large, ""}));
}

TEST_F(JobTest, ACrashAHangOrAFloodCostsThatJobAlone) {
  EXPECT_FALSE(Run([](JobContext&) { raise(SIGKILL); }));
  EXPECT_FALSE(Run([](JobContext&) { pause(); }, "", 50 * kMillisecondNs));
  EXPECT_FALSE(Run(Echo, std::string(kMaxJobReplyBytes + 1, 'x')));
  EXPECT_TRUE(Run(Echo, "still here"));
  EXPECT_THAT(replies_, testing::ElementsAre("still here", ""));
}

TEST_F(JobTest, AConfinedJobCanOnlyCompute) {
  EXPECT_TRUE(Run([](JobContext& job) {
    job.Confine(64 << 20);
    void* volatile memory = std::malloc(1 << 30);
    job.Reply(absl::StrCat(open("/", O_RDONLY), socket(AF_UNIX, SOCK_STREAM, 0), fork(),
                           memory == nullptr ? " no memory" : ""));
    std::free(memory);
  }));
  EXPECT_THAT(replies_, testing::ElementsAre("-1-1-1 no memory"));
}

}  // namespace
}  // namespace wideprof
