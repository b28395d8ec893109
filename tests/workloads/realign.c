// Run > CompilerAligned > HandAligned > Leaf, with half of the time in HandAligned itself. Both
// realign the stack, so their callers' frames are found by DWARF expressions.
#include <alloca.h>

#include "workload.h"

// Counts to `rounds`, then calls `leaf(rounds)`. Defined in realign_asm.S.
void HandAligned(long rounds, void (*leaf)(long));

FRAME void Leaf(long rounds) { CountTo(rounds); }

FRAME void CompilerAligned(long ms) {
  _Alignas(256) char aligned[256];
  Keep(aligned);
  Keep(alloca(16 + ms % 64));
  FOR_CPU_TIME(ms) HandAligned(500000, Leaf);
}

FRAME void Run(long ms) { CompilerAligned(ms); }
