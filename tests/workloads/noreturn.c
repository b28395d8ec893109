// Run > EndsInCall > SpinAndExit. Built without padding between functions, so the return address
// in EndsInCall is the first byte of Neighbour.
#include <unistd.h>

#include "workload.h"

FRAME __attribute__((noreturn)) void SpinAndExit(long ms) {
  Spin(ms);
  PrintUsage();
  _exit(0);
}

FRAME void EndsInCall(long ms) {
  char padding[200];
  Keep(padding);
  SpinAndExit(ms);
}

FRAME void Neighbour(void) {}

FRAME void Run(long ms) { EndsInCall(ms); }
