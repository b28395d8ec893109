#include "gatekeeper/daemon/capabilities.h"

#include <sys/capability.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

// The same as in wideprofd.service.
constexpr std::array kNeeded = {
    CAP_BPF,
    CAP_PERFMON,
    CAP_SYS_PTRACE,          // other users' /proc/PID/maps
    CAP_DAC_READ_SEARCH,     // their binaries
    CAP_CHECKPOINT_RESTORE,  // /proc/PID/map_files
    CAP_SETUID,              // for jobs to become nobody
    CAP_SETGID,
    CAP_KILL,  // for them to die with us all the same
    CAP_SYS_NICE,
    CAP_IPC_LOCK,  // the perf buffers
};

absl::Status KeepOnlyNeeded(bool with_admin) {
  cap_t capabilities = cap_get_proc();
  const absl::Cleanup release = [capabilities] { cap_free(capabilities); };
  for (cap_value_t each = 0; each < cap_max_bits(); ++each) {
    if (std::ranges::count(kNeeded, each) != 0 || (with_admin && each == CAP_SYS_ADMIN)) continue;
    // This fails where a service manager has narrowed the set already.
    cap_drop_bound(each);
    cap_set_flag(capabilities, CAP_PERMITTED, 1, &each, CAP_CLEAR);
    cap_set_flag(capabilities, CAP_EFFECTIVE, 1, &each, CAP_CLEAR);
  }
  cap_clear_flag(capabilities, CAP_INHERITABLE);
  if (cap_set_proc(capabilities) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return ErrnoError("can't give up capabilities");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status KeepCoreCapabilities() {
  int paranoia = 0;
  return KeepOnlyNeeded(
      absl::SimpleAtoi(ReadFirstLine("/proc/sys/kernel/perf_event_paranoid"), &paranoia) &&
      paranoia > 2);
}

bool KeepJobCapabilities() { return KeepOnlyNeeded(false).ok(); }

}  // namespace wideprof
