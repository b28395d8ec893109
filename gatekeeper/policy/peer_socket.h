// Ties a process to a connection on a kernel without SO_PEERPIDFD (before Linux 6.5), where the
// peer's pid may have passed to another process by the time that we look.
//
// A start time can't tell them apart, since the kernel keeps no time of the connect, and reading it
// waits for the process's exec. Holding the connection's other end can.
#pragma once

#include "gatekeeper/policy/task_folder.h"

namespace wideprof {

enum class OtherEnd {
  kHeld,
  kNotHeld,
  // The connection was made in another network namespace, and so is the process.
  kElsewhere,
  kNoKernelSupport,  // it lacks unix_diag
};

OtherEnd FindOtherEnd(int socket, const TaskFolder& process);

}  // namespace wideprof
