// Run > SpinA, or Run > SpinB. The twins have the same code at the same offsets but frames of
// different sizes, so each one's unwind rules are wrong for the other.
#include "workload.h"

FRAME void SPINNER(long ms) {
  char padding[FRAME_BYTES];
  Keep(padding);
  Spin(ms);
}

FRAME void Run(long ms) {
  printf("spinner_address=%ld\n", (long)SPINNER);
  SPINNER(ms);
}
