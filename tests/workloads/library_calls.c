// library_calls clock|read|abs MS: spends its time outside its own code, in the vDSO, in the
// kernel, or (with LD_BIND_NOT=1) in the dynamic linker's lazy binding.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

FRAME void ReadClock(void) {
  for (int call = 0; call < 1000; ++call) ClockNs(CLOCK_MONOTONIC);
}

FRAME void ReadZeros(int zeros) {
  static char block[1 << 20];
  Require(read(zeros, block, sizeof block) > 0, "read");
}

FRAME void CallUnbound(void) {
  for (long call = 0; call < 1000; ++call) Keep((void*)labs(call));
}

int main(int argc, char** argv) {
  const long ms = Argument(argc, argv, 2);
  const int zeros = open("/dev/zero", O_RDONLY);
  FOR_CPU_TIME(ms) {
    if (strcmp(argv[1], "clock") == 0) ReadClock();
    if (strcmp(argv[1], "read") == 0) ReadZeros(zeros);
    if (strcmp(argv[1], "abs") == 0) CallUnbound();
  }
  PrintUsage();
  return 0;
}
