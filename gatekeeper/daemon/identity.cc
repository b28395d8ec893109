#include "gatekeeper/daemon/identity.h"

#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

namespace wideprof {

bool ReadFilesAs(const Identity& identity) {
  constexpr uid_t kNobody = 65534;
  constexpr uid_t kUnchanged = -1;
  if (identity.uid == kUnchanged || identity.gid == kUnchanged ||
      setgroups(identity.groups.size(), identity.groups.data()) != 0 ||
      setresgid(kNobody, identity.gid, kNobody) != 0 ||
      setresuid(kNobody, identity.uid, kNobody) != 0) {
    return false;
  }
  cap_t none = cap_init();
  const bool dropped = cap_set_proc(none) == 0;
  cap_free(none);
  // A change of ids clears the parent-death signal.
  return dropped && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0;
}

}  // namespace wideprof
