// Spins in two threads at once, and first prints the second one's id.
#include <pthread.h>
#include <unistd.h>

#include "workload.h"

FRAME void* SecondThread(void* ms) {
  pthread_setname_np(pthread_self(), "second");
  printf("tid=%d\n", gettid());
  fflush(stdout);
  WaitAtGate();
  Spin((long)ms);
  return NULL;
}

FRAME void FirstThread(long ms) { Spin(ms); }

int main(int argc, char** argv) {
  const long ms = Argument(argc, argv, 1);
  pthread_t second;
  Require(pthread_create(&second, NULL, SecondThread, (void*)ms) == 0, "thread");
  while (pthread_tryjoin_np(second, NULL) != 0) FirstThread(1);
  PrintUsage();
  return 0;
}
