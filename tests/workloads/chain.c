// Run > LargeFrame > VariableFrame > (qsort) > Compare > Leaf: one frame of each common kind.
#include <alloca.h>

#include "workload.h"

FRAME void Leaf(long ms) { Spin(ms); }

FRAME int Compare(const void* left, const void* right) {
  Leaf(*(const long*)left + *(const long*)right);
  return 0;
}

FRAME void VariableFrame(long ms) {
  Keep(alloca(16 + ms % 64));
  long pair[] = {ms, 0};  // two elements take one comparison
  qsort(pair, 2, sizeof pair[0], Compare);
}

FRAME void LargeFrame(long ms) {
  char larger_than_perf_copies[20000];
  Keep(larger_than_perf_copies);
  VariableFrame(ms);
}

FRAME void Run(long ms) { LargeFrame(ms); }
