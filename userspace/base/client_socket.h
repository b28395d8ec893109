// Closing a socket that a stranger has written to.
#pragma once

#include "userspace/base/file.h"

namespace wideprof {

// A Unix socket's last close also closes the descriptors in its queue, and one that lingers waits
// for as long as its sender chose. A timer ends that wait. For a process with one thread.
void CloseWithoutWaiting(Fd socket);

}  // namespace wideprof
