// recursion DEPTH MS: main > DEPTH frames of Even and Odd in turn > Leaf. DEPTH is even.
#include "workload.h"

void Even(long depth, long ms);

FRAME void Leaf(long ms) { Spin(ms); }

FRAME void Odd(long depth, long ms) {
  if (depth > 1) {
    Even(depth - 1, ms);
  } else {
    Leaf(ms);
  }
}

FRAME void Even(long depth, long ms) { Odd(depth - 1, ms); }

int main(int argc, char** argv) {
  Even(Argument(argc, argv, 1), Argument(argc, argv, 2));
  PrintUsage();
  return 0;
}
