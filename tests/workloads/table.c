// Run > Table, which is assembly with an unusual unwind table.
#include "workload.h"

void Table(long rounds);

FRAME void Run(long ms) { FOR_CPU_TIME(ms) Table(ROUNDS); }
