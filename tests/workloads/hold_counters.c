// hold_counters PINNED SHARED COMMAND...: runs COMMAND with so many of CPU 0's hardware counters
// taken for good, and so many more that take turns with other programs'.
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char** argv) {
  Require(argc > 3, "a command is missing");
  const long pinned = Argument(argc, argv, 1);
  for (long opened = 0; opened < pinned + Argument(argc, argv, 2); ++opened) {
    struct perf_event_attr cycles = {.size = sizeof cycles, .pinned = opened < pinned};
    Require(syscall(SYS_perf_event_open, &cycles, -1, 0, -1, 0) >= 0, "perf_event_open");
  }
  Require(execvp(argv[3], argv + 3) == 0, argv[3]);
  return 0;
}
