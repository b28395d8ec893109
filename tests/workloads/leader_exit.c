// leader_exit MS: main ends its own thread. The other one then spins for MS in its own code, and
// for MS in a library that it opens.
#include <pthread.h>

#include "load_twin.h"

static pthread_t leader;

FRAME void BeforeOpen(long ms) { Spin(ms); }
FRAME void LoadA(long ms) { RunLibrary("libtwin_a.so", ms); }

FRAME void* Worker(void* ms) {
  pthread_join(leader, NULL);
  WaitAtGate();
  BeforeOpen((long)ms);
  LoadA((long)ms);
  PrintUsage();
  return NULL;
}

int main(int argc, char** argv) {
  leader = pthread_self();
  pthread_t worker;
  Require(pthread_create(&worker, NULL, Worker, (void*)Argument(argc, argv, 1)) == 0, "thread");
  pthread_exit(NULL);
}
