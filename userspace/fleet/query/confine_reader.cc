#include "userspace/fleet/query/confine_reader.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "userspace/base/file.h"

namespace wideprof::fleet {
namespace {

bool LimitReadingTo(int folder) {
  const landlock_ruleset_attr limited = {LANDLOCK_ACCESS_FS_READ_FILE |
                                         LANDLOCK_ACCESS_FS_READ_DIR};
  const Fd rules(syscall(SYS_landlock_create_ruleset, &limited, sizeof limited, 0));
  // The kernel lacks it, has it off, or is behind a container's filter.
  if (!rules.valid()) return errno == ENOSYS || errno == EOPNOTSUPP || errno == EPERM;
  const auto allow = [&](int beneath, uint64_t access) {
    const landlock_path_beneath_attr rule = {access, beneath};
    return syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
  };
  // DuckDB does not start unless it can learn its share of the CPUs and the memory.
  for (const char* path : {"/proc/self/cgroup", "/sys/fs/cgroup"}) {
    if (const auto file = OpenFile(path, O_PATH); file.ok()) {
      allow(file->get(), LANDLOCK_ACCESS_FS_READ_FILE);
    }
  }
  return allow(folder, limited.handled_access_fs) &&
         syscall(SYS_landlock_restrict_self, rules.get(), 0) == 0;
}

// Root keeps only what lets it read another user's store.
bool DropCapabilities() {
  cap_t kept = cap_get_proc();
  const absl::Cleanup release = [&] { cap_free(kept); };
  const cap_value_t reading = CAP_DAC_READ_SEARCH;
  cap_flag_value_t has = CAP_CLEAR;
  return cap_get_flag(kept, reading, CAP_EFFECTIVE, &has) == 0 && cap_clear(kept) == 0 &&
         cap_set_flag(kept, CAP_PERMITTED, 1, &reading, has) == 0 &&
         cap_set_flag(kept, CAP_EFFECTIVE, 1, &reading, has) == 0 && cap_set_proc(kept) == 0;
}

bool LimitSystemCalls() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
  if (filter == nullptr) return false;
  const absl::Cleanup release = [filter] { seccomp_release(filter); };
  for (const char* name : {"access",        "brk",
                           "clock_gettime", "clock_nanosleep",
                           "close",         "exit",
                           "exit_group",    "faccessat",
                           "fstat",         "futex",
                           "getcpu",        "getcwd",
                           "getdents64",    "getpid",
                           "getrandom",     "gettid",
                           "lseek",         "madvise",
                           "mmap",          "mprotect",
                           "mremap",        "munmap",
                           "newfstatat",    "pread64",
                           "read",          "readlink",
                           "readlinkat",    "rseq",
                           "rt_sigaction",  "rt_sigprocmask",
                           "rt_sigreturn",  "sched_getaffinity",
                           "sched_yield",   "set_robust_list",
                           "stat",          "statx",
                           "sysinfo"}) {
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(name), 0);
  }
  seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(openat), 1,
                   SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY));
  seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1, SCMP_A4(SCMP_CMP_EQ, 0));
  // Threads and no processes. glibc falls back from clone3, whose flags a filter can't see.
  seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
                   SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
  seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
  // Also for the threads that a library started when it was loaded.
  seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
  return seccomp_load(filter) == 0;
}

}  // namespace

absl::Status ConfineToReading(const std::string& folder, uint64_t max_heap_bytes) {
  ASSIGN_OR_RETURN(const Fd opened, OpenFile(folder, O_PATH | O_DIRECTORY));
  rlimit heap{};
  getrlimit(RLIMIT_DATA, &heap);
  heap.rlim_cur = heap.rlim_max = std::min<rlim_t>(heap.rlim_max, max_heap_bytes);
  if (setrlimit(RLIMIT_DATA, &heap) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && DropCapabilities() &&
      LimitReadingTo(opened.get()) && LimitSystemCalls()) {
    return absl::OkStatus();
  }
  return ErrnoError("can't confine the query");
}

}  // namespace wideprof::fleet
