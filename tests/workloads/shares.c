// shares MS: divides its time 50:30:20 among three functions, in short turns.
#include "workload.h"

FRAME void Fifty(void) { Spin(25); }
FRAME void Thirty(void) { Spin(15); }
FRAME void Twenty(void) { Spin(10); }

FRAME void Run(long ms) {
  FOR_CPU_TIME(ms) {
    Fifty();
    Thirty();
    Twenty();
  }
}
