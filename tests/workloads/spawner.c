// spawner COUNT PROGRAM MS...: forks and execs `PROGRAM MS` COUNT times, two at a time, with each
// MS in turn. The children's output is dropped.
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

FRAME void Start(char* program, char* ms) {
  const pid_t child = fork();
  Require(child >= 0, "fork");
  if (child > 0) return;
  close(STDOUT_FILENO);
  Require(execl(program, program, ms, NULL) == 0, program);
}

FRAME void Reap(void) {
  int status = 0;
  Require(wait(&status) > 0 && status == 0, "a child failed");
}

int main(int argc, char** argv) {
  Argument(argc, argv, 3);
  const long count = Argument(argc, argv, 1);
  for (long started = 0; started < count; ++started) {
    Start(argv[2], argv[3 + started % (argc - 3)]);
    if (started > 0) Reap();
  }
  Reap();
  PrintUsage();
  return 0;
}
