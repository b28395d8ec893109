// Loads the twin libraries in turn, at one address. A gets three quarters of the time.
#include "load_twin.h"

FRAME void LoadA(void) { RunLibrary("libtwin_a.so", 15); }
FRAME void LoadB(void) { RunLibrary("libtwin_b.so", 5); }

FRAME void Run(long ms) {
  for (long turn = 0; turn < ms / 20; ++turn) {
    LoadA();
    LoadB();
  }
}
