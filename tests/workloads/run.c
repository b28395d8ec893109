// PROGRAM MS [NEXT [ARGUMENT...]]: calls Run, then execs NEXT if there is one.
#include <unistd.h>

#include "workload.h"

int main(int argc, char** argv) {
  WaitAtGate();
  Run(Argument(argc, argv, 1));
  PrintUsage();
  if (argc > 2) Require(execvp(argv[2], argv + 2) == 0, argv[2]);
  return 0;
}
