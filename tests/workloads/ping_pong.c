// ping_pong ROUNDS: two processes on one CPU pass a byte to and fro, which is two context switches
// a round. Prints the nanoseconds that 1,000 switches took in the fastest tenth of the run.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

enum { kParts = 10 };

FRAME void Pass(int from, int to, long rounds) {
  for (char byte = 0; rounds > 0; --rounds) {
    Require(read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1, "pipe");
  }
}

int main(int argc, char** argv) {
  const long rounds = Argument(argc, argv, 1) / kParts;
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  int there[2];
  int back[2];
  Require(sched_setaffinity(0, sizeof here, &here) == 0 && pipe(there) == 0 && pipe(back) == 0 &&
              write(back[1], "", 1) == 1,
          "setting up");
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child == 0) {
    Pass(there[0], back[1], rounds * kParts);
    return 0;
  }
  int64_t best_ns = INT64_MAX;
  for (int part = 0; part < kParts; ++part) {
    const int64_t start_ns = ClockNs(CLOCK_MONOTONIC);
    Pass(back[0], there[1], rounds);
    const int64_t took_ns = ClockNs(CLOCK_MONOTONIC) - start_ns;
    if (took_ns < best_ns) best_ns = took_ns;
  }
  Require(wait(NULL) == child, "wait");
  printf("thousand_switches_ns=%ld\n", best_ns * 500 / rounds);
  PrintUsage();
  return 0;
}
