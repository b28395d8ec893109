#include "userspace/base/client_socket.h"

#include <sys/time.h>

#include <csignal>

namespace wideprof {

void CloseWithoutWaiting(Fd socket) {
  struct sigaction interrupt{};
  struct sigaction usual{};
  interrupt.sa_handler = [](int) {};
  sigaction(SIGALRM, &interrupt, &usual);
  const itimerval soon = {{0, 200}, {0, 200}};
  const itimerval never{};
  setitimer(ITIMER_REAL, &soon, nullptr);
  socket.Reset();
  setitimer(ITIMER_REAL, &never, nullptr);
  sigaction(SIGALRM, &usual, nullptr);
}

}  // namespace wideprof
