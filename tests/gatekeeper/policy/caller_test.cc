#include "gatekeeper/policy/caller.h"

#include <gmock/gmock.h>
#include <grp.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "gatekeeper/policy/peer_socket.h"
#include "gatekeeper/policy/tasks.h"
#include "tests/gatekeeper/scratch_folder.h"

namespace wideprof {
namespace {

bool BecomeUser(uid_t uid) {
  const gid_t groups[] = {61001, 61002};
  return setgroups(2, groups) == 0 && setresgid(uid, uid, uid) == 0 &&
         setresuid(uid, uid, uid) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0;
}

// Goes on in a child that is pid 1 of a new namespace.
bool EnterPidNamespace() {
  if (unshare(CLONE_NEWPID) != 0) return false;
  if (fork() != 0) _exit(wait(nullptr) < 0);
  return true;
}

bool Nothing() { return true; }

class CallerTest : public testing::Test {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "making peers with other ids needs root";
    (folder_ / "socket").copy(address_.sun_path, sizeof address_.sun_path - 1);
    ASSERT_EQ(bind(listener_.get(), Address(), sizeof address_), 0);
    ASSERT_EQ(listen(listener_.get(), 1), 0);
    chmod(folder_.path().c_str(), 0755);
    chmod(address_.sun_path, 0666);
  }
  void TearDown() override { HangUp(); }

  // A peer runs `before`, connects, runs `after`, and lives until HangUp.
  absl::StatusOr<Caller> Connect(bool (*before)(), bool (*after)() = Nothing) {
    HangUp();
    child_ = fork();
    if (child_ == 0) {
      char ready = before();
      const int client = socket(AF_UNIX, SOCK_STREAM, 0);
      if (connect(client, Address(), sizeof address_) != 0) _exit(1);
      ready = ready != 0 && after();
      _exit(write(client, &ready, 1) != 1 || read(client, &ready, 1) != 0);
    }
    socket_ = Fd(accept(listener_.get(), nullptr, nullptr));
    char ready = 0;
    if (read(socket_.get(), &ready, 1) != 1 || ready == 0) return absl::UnimplementedError("");
    return IdentifyPeer({}, socket_.get());
  }
  void HangUp() {
    if (child_ == 0) return;
    shutdown(socket_.get(), SHUT_RDWR);
    waitpid(std::exchange(child_, 0), nullptr, 0);
  }
  const sockaddr* Address() const { return reinterpret_cast<const sockaddr*>(&address_); }

  ScratchFolder folder_;
  sockaddr_un address_ = {AF_UNIX};
  Fd listener_{socket(AF_UNIX, SOCK_STREAM, 0)};
  Fd socket_;
  pid_t child_ = 0;
};

TEST_F(CallerTest, KnowsAUserUntilItIsGone) {
  const Caller caller = Connect([] { return BecomeUser(61000); }).value();
  EXPECT_EQ(caller.Describe(), absl::StrCat("uid 61000 (pid ", child_, ")"));
  EXPECT_EQ(caller.account, "uid 61000");
  EXPECT_THAT(caller.groups, testing::ElementsAre(61001, 61002));
  EXPECT_FALSE(caller.is_root);
  EXPECT_TRUE(ReadTask(child_)->at(0).owner == (Owner{61000, 61000}));
  HangUp();
  EXPECT_TRUE(absl::IsPermissionDenied(IdentifyPeer({}, socket_.get()).status()));
  EXPECT_TRUE(absl::IsNotFound(ReadTask(caller.pid).status()));
}

TEST_F(CallerTest, ATaskThatIsNotDumpableHasNoOwner) {
  ASSERT_TRUE(Connect([] { return BecomeUser(61000) && prctl(PR_SET_DUMPABLE, 0) == 0; }).ok());
  EXPECT_FALSE(ReadTask(child_)->at(0).owner);
}

TEST_F(CallerTest, RootNeedsItsUidItsCapabilityAndTheFirstUserNamespace) {
  const auto in_user_namespace = Connect([] { return unshare(CLONE_NEWUSER) == 0; });
  if (!Connect(EnterPidNamespace).ok() || !in_user_namespace.ok()) {
    GTEST_SKIP() << "this root can't make namespaces";
  }
  EXPECT_EQ(in_user_namespace->uid, 0);
  EXPECT_FALSE(in_user_namespace->is_root);
  EXPECT_TRUE(Connect(Nothing).value().is_root);
  EXPECT_FALSE(Connect([] { return cap_set_proc(cap_init()) == 0; }).value().is_root);
  // As after the exec of a setuid program.
  const Caller late =
      Connect([] { return seteuid(61000) == 0; }, [] { return seteuid(0) == 0; }).value();
  EXPECT_EQ(late.uid, 61000);
  EXPECT_FALSE(late.is_root);
}

TEST_F(CallerTest, TranslatesIdsFromThePeersPidNamespace) {
  const auto caller = Connect([] { return EnterPidNamespace() && BecomeUser(61000); });
  if (absl::IsUnimplemented(caller.status())) GTEST_SKIP() << "this root can't make namespaces";
  struct stat inner{};
  ASSERT_EQ(stat(absl::StrCat("/proc/", caller.value().pid, "/ns/pid").c_str(), &inner), 0);
  EXPECT_EQ(caller->pid_namespace, inner.st_ino);
  EXPECT_EQ(ReadTask(caller->pid)->at(0).pid_namespace, inner.st_ino);
  EXPECT_EQ(TranslateTaskId(caller->pid_namespace, 1).value(), caller->pid);
  EXPECT_TRUE(absl::IsNotFound(TranslateTaskId(caller->pid_namespace, 2).status()));
}

TEST_F(CallerTest, WithoutAPidfdOnlyTheHolderOfTheConnectionPasses) {
  ASSERT_TRUE(Connect(Nothing).ok());
  const auto end_in = [&](pid_t pid) {
    return FindOtherEnd(socket_.get(), TaskFolder::Open(pid).value());
  };
  if (end_in(child_) == OtherEnd::kNoKernelSupport) GTEST_SKIP() << "the kernel lacks unix_diag";
  EXPECT_EQ(end_in(child_), OtherEnd::kHeld);
  EXPECT_EQ(end_in(getpid()), OtherEnd::kNotHeld);
  if (!Connect([] { return unshare(CLONE_NEWNET) == 0; }).ok()) return;
  EXPECT_EQ(end_in(child_), OtherEnd::kElsewhere);
  EXPECT_EQ(end_in(getpid()), OtherEnd::kNotHeld);
}

}  // namespace
}  // namespace wideprof
