// Spins with a secret on its stack, a copy of $SECRET, then prints its address space.
#include "workload.h"

FRAME void Leaf(long ms) {
  char secret[64];
  snprintf(secret, sizeof secret, "on-stack-%s", getenv("SECRET"));
  Keep(secret);
  Spin(ms);
}

FRAME void Run(long ms) {
  Leaf(ms);
  FILE* maps = fopen("/proc/self/maps", "r");
  Require(maps != NULL, "maps");
  for (int byte = 0; (byte = fgetc(maps)) != EOF;) putchar(byte);
}
