#include "userspace/base/job.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "userspace/base/client_socket.h"
#include "userspace/base/clock.h"
#include "userspace/base/confine.h"

namespace wideprof {
namespace {

constexpr size_t kMaxDescriptors = 5;  // the job's socket and four files
// Jobs stuck in a filesystem outlive their deadline, so the server has a bound of its own, for
// each kind.
constexpr int kMaxLiveJobs = 128;
constexpr uint32_t kEndOfReplies = UINT32_MAX;  // in place of a reply's length

// The server is a fork of the caller, so the function's address means the same to both.
struct Order {
  JobFunction function;
  unsigned time_limit_s;
  JobKind kind;
};

// An Order and its descriptors, as sendmsg and recvmsg take them.
struct OrderMessage {
  OrderMessage() {
    header.msg_iov = &payload;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }
  Order order{};
  iovec payload{&order, sizeof order};
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxDescriptors * sizeof(int))] = {};
};

// State of the server process, which its signal handler shares.
std::atomic<pid_t> live_jobs[kJobKinds][kMaxLiveJobs];  // 0 is a free slot
std::atomic<int64_t>* server_cpu_time_ns;

void ReapJobs(int /*signal*/) {
  const int saved_errno = errno;
  for (pid_t job = 0; (job = waitpid(-1, nullptr, WNOHANG)) > 0;) {
    for (auto& slots : live_jobs) std::replace(std::begin(slots), std::end(slots), job, 0);
  }
  rusage jobs{};
  getrusage(RUSAGE_CHILDREN, &jobs);
  *server_cpu_time_ns = ReadClockNs(CLOCK_PROCESS_CPUTIME_ID) +
                        (jobs.ru_utime.tv_sec + jobs.ru_stime.tv_sec) * kSecondNs +
                        (jobs.ru_utime.tv_usec + jobs.ru_stime.tv_usec) * 1000;
  errno = saved_errno;
}

bool SendAll(int socket, absl::string_view bytes, int flags = 0) {
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), flags | MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes.remove_prefix(sent);
  }
  return true;
}

bool SendLength(int socket, uint32_t length, int flags) {
  return SendAll(socket, {reinterpret_cast<const char*>(&length), sizeof length}, flags);
}

[[noreturn]] void RunJob(const Order& order, std::vector<Fd> files) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(order.time_limit_s);
  Fd socket = std::move(files.back());
  files.pop_back();
  const int socket_fd = socket.get();
  absl::StatusOr<std::string> request = ReadAll(socket_fd, SIZE_MAX);
  if (!request.ok()) _exit(1);
  JobContext context(std::move(socket), *std::move(request), std::move(files), order.kind);
  order.function(context);
  _exit(SendLength(socket_fd, kEndOfReplies, 0) ? 0 : 1);
}

// Leaves the server with /dev/null on the standard descriptors, its socket, and no other.
int KeepOnlyDescriptor(int socket) {
  constexpr int kKept = 3;
  dup2(socket, kKept);
  const int null = open("/dev/null", O_RDWR);
  for (int fd = 0; fd < kKept; ++fd) dup2(null, fd);
  close_range(kKept + 1, ~0U, 0);
  return kKept;
}

[[noreturn]] void Serve(int socket, const SharedMemory& cpu_time) {
  prctl(PR_SET_NAME, "wideprof-worker");
  setsid();  // Ctrl-C is for the caller, which still needs its jobs to finish the dump.
  socket = KeepOnlyDescriptor(socket);
  server_cpu_time_ns = cpu_time.as<std::atomic<int64_t>>();
  madvise(server_cpu_time_ns, cpu_time.size(), MADV_DONTFORK);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  sigset_t child_ended = none;
  sigaddset(&child_ended, SIGCHLD);
  signal(SIGALRM, SIG_DFL);
  signal(SIGCHLD, ReapJobs);
  PrepareConfinement();

  while (true) {
    OrderMessage message;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message.header, 0)) <= 0) _exit(0);
    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    if (rights == nullptr) continue;
    std::vector<Fd> files;
    for (size_t at = 0; at < rights->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      files.emplace_back(fd);
    }
    auto& slots = live_jobs[static_cast<int>(message.order.kind)];
    auto* const slot = std::find(std::begin(slots), std::end(slots), 0);
    if (slot != std::end(slots)) {
      sigprocmask(SIG_SETMASK, &child_ended, nullptr);  // it must have its slot before it is reaped
      const pid_t job = fork();
      if (job > 0) *slot = job;
      sigprocmask(SIG_SETMASK, &none, nullptr);
      if (job == 0) {
        close(socket);
        signal(SIGCHLD, SIG_DFL);
        RunJob(message.order, std::move(files));
      }
    }
    if (message.order.kind == JobKind::kConnection) CloseWithoutWaiting(std::move(files[0]));
  }
}

}  // namespace

void JobContext::Confine(uint64_t max_heap_bytes) {
  if (!ConfineThisProcess(max_heap_bytes, kind_)) _exit(1);
}

void JobContext::Reply(absl::string_view message) {
  if (!SendLength(socket_.get(), message.size(), MSG_MORE) || !SendAll(socket_.get(), message)) {
    _exit(1);
  }
}

Job::State Job::Receive(absl::FunctionRef<void(absl::string_view)> on_reply) {
  // A bounded share per call, so that a job that floods can't hold the caller.
  for (int round = 0; round < 16; ++round) {
    char block[64 << 10];
    const ssize_t got = TEMP_FAILURE_RETRY(recv(socket_.get(), block, sizeof block, MSG_DONTWAIT));
    if (got < 0 && errno == EAGAIN) break;
    if (got <= 0) return State::kFailed;
    inbox_.append(block, got);
    absl::string_view rest = inbox_;
    for (uint32_t length = 0; rest.size() >= sizeof length;) {
      std::memcpy(&length, rest.data(), sizeof length);
      if (length == kEndOfReplies) return State::kDone;
      if (length > kMaxJobReplyBytes) return State::kFailed;
      if (rest.size() - sizeof length < length) break;
      on_reply(rest.substr(sizeof length, length));
      rest.remove_prefix(sizeof length + length);
    }
    inbox_.erase(0, inbox_.size() - rest.size());
  }
  return MonotonicNs() < deadline_ns_ ? State::kRunning : State::kFailed;
}

bool Job::Wait(absl::FunctionRef<void(absl::string_view)> on_reply) {
  State state = State::kRunning;
  while ((state = Receive(on_reply)) == State::kRunning) {
    pollfd socket = {fd(), POLLIN, 0};
    poll(&socket, 1, /*timeout=*/1000);  // Receive notices the deadline
  }
  return state == State::kDone;
}

absl::StatusOr<std::unique_ptr<JobRunner>> JobRunner::Start(bool (*prepare)()) {
  std::unique_ptr<JobRunner> runner(new JobRunner);
  ASSIGN_OR_RETURN(runner->cpu_time_, SharedMemory::Map(-1, sizeof(std::atomic<int64_t>)));
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_SEQPACKET));
  runner->server_ = fork();
  if (runner->server_ < 0) return ErrnoError("can't start a worker process");
  if (runner->server_ == 0 && prepare != nullptr && !prepare()) _exit(1);
  if (runner->server_ == 0) Serve(ends.second.get(), runner->cpu_time_);
  runner->socket_ = std::move(ends.first);
  return runner;
}

JobRunner::~JobRunner() {
  if (server_ <= 0) return;
  shutdown(socket_.get(), SHUT_RDWR);
  TEMP_FAILURE_RETRY(waitpid(server_, nullptr, 0));
}

absl::StatusOr<Job> JobRunner::Run(JobFunction function, absl::string_view request,
                                   absl::Span<const int> files, int64_t time_limit_ns,
                                   JobKind kind) {
  if (files.size() >= kMaxDescriptors) return absl::InternalError("too many files for a job");
  ASSIGN_OR_RETURN(auto ends, SocketPair(SOCK_STREAM));
  absl::InlinedVector<int, kMaxDescriptors> descriptors(files.begin(), files.end());
  descriptors.push_back(ends.second.get());

  OrderMessage message;
  message.order = {function, static_cast<unsigned>((time_limit_ns + kSecondNs - 1) / kSecondNs),
                   kind};
  const size_t bytes = descriptors.size() * sizeof(int);
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), descriptors.data(), bytes);
  message.header.msg_controllen = CMSG_SPACE(bytes);
  if (TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &message.header, MSG_NOSIGNAL)) < 0) {
    return ErrnoError("can't reach the worker process");
  }
  ends.second.Reset();
  if (!SendAll(ends.first.get(), request)) return ErrnoError("can't start a job");
  shutdown(ends.first.get(), SHUT_WR);
  return Job(std::move(ends.first), MonotonicNs() + time_limit_ns);
}

int64_t JobRunner::CpuTimeNs() const { return *cpu_time_.as<std::atomic<int64_t>>(); }

}  // namespace wideprof
