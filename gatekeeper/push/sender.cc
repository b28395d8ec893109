#include "gatekeeper/push/sender.h"

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "userspace/base/confine.h"
#include "userspace/base/job_pool.h"

namespace wideprof {
namespace {

constexpr uint64_t kHeapBytes = 128 << 20;
constexpr size_t kMaxAnswerBytes = 16 << 10;

// Beyond a connection's job, it may connect, start the thread that resolves names, and read what
// anybody may: the resolver's settings and the system's authorities.
bool AllowOnlyNetworking() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  for (const char* name : {"read",
                           "pread64",
                           "write",
                           "writev",
                           "lseek",
                           "close",
                           "fstat",
                           "newfstatat",
                           "statx",
                           "getdents64",
                           "fcntl",
                           "access",
                           "faccessat",
                           "readlink",
                           "readlinkat",
                           "brk",
                           "mmap",
                           "mremap",
                           "munmap",
                           "mprotect",
                           "madvise",
                           "futex",
                           "rseq",
                           "set_robust_list",
                           "rt_sigaction",
                           "rt_sigprocmask",
                           "rt_sigreturn",
                           "clock_gettime",
                           "clock_nanosleep",
                           "getrandom",
                           "getpid",
                           "gettid",
                           "getuid",
                           "geteuid",
                           "getgid",
                           "getegid",
                           "uname",
                           "sysinfo",
                           "sched_getaffinity",
                           "exit",
                           "exit_group",
                           "socketpair",
                           "pipe2",
                           "eventfd2",
                           "connect",
                           "bind",
                           "getsockname",
                           "getpeername",
                           "getsockopt",
                           "setsockopt",
                           "sendto",
                           "sendmsg",
                           "sendmmsg",
                           "recvfrom",
                           "recvmsg",
                           "shutdown",
                           "poll",
                           "ppoll",
                           "epoll_create1",
                           "epoll_ctl",
                           "epoll_wait",
                           "epoll_pwait",
                           "epoll_pwait2"}) {
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0);
  }
  const auto allow_if = [filter](int call, scmp_arg_cmp condition) {
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, condition);
  };
  allow_if(SCMP_SYS(openat), SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
  // The resolver may ask a local service, and asks the kernel which addresses the machine has.
  for (const scmp_datum_t family : {AF_INET, AF_INET6, AF_UNIX, AF_NETLINK})
    allow_if(SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, family));
  allow_if(SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONREAD));
  allow_if(SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
  // A filter can't see clone3's flags, and glibc falls back to clone.
  seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
  return seccomp_load(filter) == 0;
}

[[noreturn]] void RunSender(client::WebRequest request, int64_t time_limit_ns, int channel) {
  prctl(PR_SET_NAME, "wideprof-push");
  // Above all, not the job's socket to the core.
  request.body_fd = dup2(channel, STDIN_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  if (!GiveUpPrivileges(kHeapBytes) || !AllowOnlyNetworking()) _exit(1);
  const absl::StatusOr<std::string> body = client::Fetch(std::move(request), time_limit_ns);
  const absl::string_view text = body.ok() ? *body : body.status().message();
  const int status = body.ok() ? 200 : client::HttpStatusOf(body.status());
  WriteAll(STDIN_FILENO, JobMessage(status, text.substr(0, kMaxAnswerBytes))).IgnoreError();
  _exit(0);
}

// A sender that left some of the body unread resets the channel, after what it wrote.
std::string ReadAnswer(int channel) {
  std::string answer(sizeof(int) + kMaxAnswerBytes, '\0');
  const ssize_t size = recv(channel, answer.data(), answer.size(), MSG_WAITALL);
  answer.resize(std::max<ssize_t>(size, 0));
  return answer;
}

}  // namespace

SenderAnswer SendUnprivileged(client::WebRequest request, int64_t time_limit_ns,
                              absl::FunctionRef<absl::Status(ByteSink)> produce) {
  std::signal(SIGPIPE, SIG_IGN);
  Fd channel;
  pid_t sender = -1;
  bool has_sender_ended = false;
  // Not before the first piece, so that nothing is asked if there is nothing to send.
  const absl::Status produced = produce([&](absl::string_view piece) -> absl::Status {
    if (sender < 0) {
      ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
      sender = fork();
      if (sender < 0) return ErrnoError("can't start a process");
      if (sender == 0) RunSender(std::move(request), time_limit_ns, ends.second.get());
      channel = std::move(ends.first);
    }
    const absl::Status written = WriteAll(channel.get(), piece);
    has_sender_ended = !written.ok();
    return written;
  });
  if (sender < 0) return {.text = std::string(produced.message())};

  // Only a body that is whole may be seen to end.
  std::string answer = JobMessage(0, produced.message());
  if (produced.ok() || has_sender_ended) {
    shutdown(channel.get(), SHUT_WR);
    answer = ReadAnswer(channel.get());
  }
  kill(sender, SIGKILL);
  waitpid(sender, nullptr, 0);
  absl::string_view text = answer;
  const std::optional<int> status = TakeJobMessageHead<int>(text);
  if (!status) return {.text = "the process that pushes has crashed"};
  return {*status == 200, *status == 200 ? 0 : *status, std::string(text)};
}

}  // namespace wideprof
