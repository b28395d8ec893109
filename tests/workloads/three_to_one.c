// three_to_one MILLIONS: goes round a loop that often, three quarters of it in one function and
// the rest in another. Its work is the same number of instructions however fast the CPU is.
#include "workload.h"

FRAME void Three(void) { CountTo(750000); }
FRAME void One(void) { CountTo(250000); }

int main(int argc, char** argv) {
  for (long left = Argument(argc, argv, 1); left > 0; --left) {
    Three();
    One();
  }
  return 0;
}
