#include "userspace/base/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

constexpr uid_t kNobody = 65534;

std::string CompileFilter(JobKind kind) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  if (filter == nullptr) return "";
  const absl::Cleanup release = [filter] { seccomp_release(filter); };
  for (const int call :
       {SCMP_SYS(read), SCMP_SYS(pread64), SCMP_SYS(write), SCMP_SYS(lseek), SCMP_SYS(close),
        SCMP_SYS(fstat), SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap),
        SCMP_SYS(madvise), SCMP_SYS(futex), SCMP_SYS(clock_gettime), SCMP_SYS(getrandom),
        SCMP_SYS(rt_sigreturn), SCMP_SYS(exit_group)}) {
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
  }
  // glibc's fstat, and libelf's check that its descriptor is open.
  seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(newfstatat), 1,
                   SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH));
  seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1, SCMP_A1(SCMP_CMP_EQ, F_GETFD));
  seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1, SCMP_A4(SCMP_CMP_EQ, 0));
  if (kind == JobKind::kConnection) {
    for (const int call :
         {SCMP_SYS(recvfrom), SCMP_SYS(sendmsg), SCMP_SYS(writev), SCMP_SYS(shutdown),
          SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(setitimer), SCMP_SYS(alarm), SCMP_SYS(getpid),
          SCMP_SYS(pselect6), SCMP_SYS(select)}) {
      seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
    }
  }
  if (kind == JobKind::kThreads) {
    for (const int call : {SCMP_SYS(mprotect), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigaction),
                           SCMP_SYS(rseq), SCMP_SYS(set_robust_list), SCMP_SYS(sched_getaffinity),
                           SCMP_SYS(sched_yield), SCMP_SYS(exit)}) {
      seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 0);
    }
    // A filter can't see clone3's flags, and glibc falls back to clone.
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
  }
  const Fd program(memfd_create("filter", MFD_CLOEXEC));
  if (seccomp_export_bpf(filter, program.get()) != 0) return "";
  lseek(program.get(), 0, SEEK_SET);
  return ReadAll(program.get(), 1 << 16).value_or("");
}

std::string& Filter(JobKind kind) {
  static std::string filters[kJobKinds] = {CompileFilter(JobKind::kFiles),
                                           CompileFilter(JobKind::kConnection),
                                           CompileFilter(JobKind::kThreads)};
  return filters[static_cast<int>(kind)];
}

bool DropIdentity() {
  // A user namespace may have no "nobody" (EINVAL), and root without CAP_SETUID can't become it
  // (EPERM). Losing the capabilities and the system calls still leaves such a process harmless.
  if (geteuid() == 0 && (setgroups(0, nullptr) != 0 || setresgid(kNobody, kNobody, kNobody) != 0 ||
                         setresuid(kNobody, kNobody, kNobody) != 0)) {
    if (errno != EINVAL && errno != EPERM) return false;
  }
  cap_t none = cap_init();
  const bool dropped = cap_set_proc(none) == 0;
  cap_free(none);
  return dropped;
}

}  // namespace

void PrepareConfinement() { Filter(JobKind::kFiles); }

bool ConfineThisProcess(uint64_t max_heap_bytes, JobKind kind) {
  const sock_fprog program = {
      .len = static_cast<uint16_t>(Filter(kind).size() / sizeof(sock_filter)),
      .filter = reinterpret_cast<sock_filter*>(Filter(kind).data()),
  };
  return GiveUpPrivileges(max_heap_bytes) &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

bool GiveUpPrivileges(uint64_t max_heap_bytes) {
  rlimit heap{};
  getrlimit(RLIMIT_DATA, &heap);
  heap.rlim_cur = heap.rlim_max = std::min<rlim_t>(heap.rlim_max, max_heap_bytes);
  // A change of ids clears the parent-death signal, so it is set after that.
  return setrlimit(RLIMIT_DATA, &heap) == 0 && DropIdentity() &&
         prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
         prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

}  // namespace wideprof
