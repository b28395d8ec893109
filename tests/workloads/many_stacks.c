// many_stacks MS: a tenth of its time in Hot, and the rest in stacks that hardly ever repeat.
// Such a stack is Run > 32 frames of Zero or One > Leaf. Each byte of that path has an even number
// of ones, so a test can tell a stack that never was.
#include <unistd.h>

#include "workload.h"

enum { kDepth = 32, kRounds = 50000 };

void Zero(uint32_t path, int depth);
void One(uint32_t path, int depth);

FRAME void Leaf(void) { CountTo(kRounds); }
FRAME void Hot(void) { Spin(5); }

INLINE void Descend(uint32_t path, int depth) {
  if (depth == kDepth) {
    Leaf();
  } else {
    (path >> depth & 1 ? One : Zero)(path, depth + 1);
  }
}

FRAME void Zero(uint32_t path, int depth) { Descend(path, depth); }
FRAME void One(uint32_t path, int depth) { Descend(path, depth); }

INLINE uint32_t WithEvenBytes(uint32_t bits) {
  uint32_t parity = bits ^ bits >> 4;
  parity ^= parity >> 2;
  parity ^= parity >> 1;
  return bits ^ (parity & 0x01010101);
}

FRAME void Run(long ms) {
  uint64_t state = getpid();
  for (long turn = 0; turn < ms / 50; ++turn) {
    Hot();
    FOR_CPU_TIME(45) {
      for (int stack = 0; stack < 10; ++stack) {
        state = state * 6364136223846793005U + 1;
        Descend(WithEvenBytes(state >> 32), 0);
      }
    }
  }
}
