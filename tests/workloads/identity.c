// identity KIND ID MS [NAME]: started as root, takes on an identity of that kind, and spins under
// the name NAME, or else KIND. It has that name only while it has that identity.
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

FRAME void Leaf(long ms) { Spin(ms); }

int main(int argc, char** argv) {
  const long ms = Argument(argc, argv, 3);
  const uid_t uid = Argument(argc, argv, 2);
  const gid_t gid = uid + 1;
  const uid_t other = uid + 2;
#define IS(kind) (strcmp(argv[1], kind) == 0)

  if (!IS("root")) {
    prctl(PR_SET_KEEPCAPS, IS("capable"));
    Require(setresgid(IS("real_gid") ? other : gid, IS("effective_gid") ? other : gid,
                      IS("saved_gid") ? other : gid) == 0,
            "setresgid");
    Require(setresuid(IS("real_uid") ? other : uid, IS("effective_uid") ? other : uid,
                      IS("saved_uid") ? other : uid) == 0,
            "setresuid");
  }
  if (IS("capable")) {
    // Permitted and not effective: the process could raise it at any time.
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {{.permitted = 1 << CAP_NET_BIND_SERVICE}};
    Require(syscall(SYS_capset, &header, sets) == 0, "capset");
  }
  prctl(PR_SET_DUMPABLE, !IS("undumpable"));

  prctl(PR_SET_NAME, argc > 4 ? argv[4] : argv[1]);
  Leaf(ms);
  prctl(PR_SET_NAME, "identity");
  PrintUsage();
  return 0;
}
