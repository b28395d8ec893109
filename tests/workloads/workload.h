// What the workloads share. Their own functions are named in CamelCase, which is how a test tells
// them from the C library's. Every duration is CPU time, in milliseconds.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

// A function that has a frame of its own, under its own name.
#define FRAME __attribute__((noipa))
// One that never has.
#define INLINE static inline __attribute__((always_inline))

INLINE void Require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(1);
}

INLINE long Argument(int argc, char** argv, int index) {
  Require(index < argc, "an argument is missing");
  return strtol(argv[index], NULL, 10);
}

INLINE int64_t ClockNs(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

INLINE void CountTo(long rounds) {
  for (long round = 0; round < rounds; ++round) __asm__ volatile("");
}

// Keeps the compiler from dropping or shrinking a local variable.
INLINE void Keep(void* object) { __asm__ volatile("" : : "r"(object) : "memory"); }

// The head of a loop that ends once the thread has used that much CPU time.
#define FOR_CPU_TIME(ms)                                                       \
  for (const int64_t end = ClockNs(CLOCK_THREAD_CPUTIME_ID) + (ms) * 1000000L; \
       ClockNs(CLOCK_THREAD_CPUTIME_ID) < end;)

// Stays in the calling function, but for a look at the clock a few times a millisecond.
INLINE void Spin(long ms) { FOR_CPU_TIME(ms) CountTo(500000); }

// If $GATE names a FIFO, waits for a byte from it. The writer's open returns once we are here.
INLINE void WaitAtGate(void) {
  const char* path = getenv("GATE");
  if (path == NULL) return;
  FILE* gate = fopen(path, "r");
  Require(gate != NULL && fgetc(gate) != EOF, path);
  fclose(gate);
}

// Prints what this process and its ended children have used, as NAME=NUMBER lines.
INLINE void PrintUsage(void) {
  long cpu_us = 0;
  long switches = 0;
  for (int children = 0; children <= 1; ++children) {
    struct rusage usage;
    getrusage(children ? RUSAGE_CHILDREN : RUSAGE_SELF, &usage);
    cpu_us += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000L;
    cpu_us += usage.ru_utime.tv_usec + usage.ru_stime.tv_usec;
    switches += usage.ru_nvcsw + usage.ru_nivcsw;
  }
  printf("cpu_us=%ld\nswitches=%ld\n", cpu_us, switches);
  fflush(stdout);
}

// The entry of chain.c and of twin.c, whichever the workload is linked with or loads.
void Run(long ms);
