#include "service.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <zstd.h>

enum { kRequestsInABatch = 40, kBatchesASecond = 7 };

static int client;
static ZSTD_CCtx* compressor;

uint32_t NextRandom(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 33;
}

FRAME uint64_t HashBytes(const void* bytes, size_t size) {
  uint64_t hash = 14695981039346656037U;
  for (size_t i = 0; i < size; ++i) hash = (hash ^ ((const uint8_t*)bytes)[i]) * 1099511628211U;
  return hash;
}

FRAME static void WritePackets(const char* bytes, size_t size) {
  for (size_t at = 0; at < size; at += 64) {
    if (write(client, bytes + at, size - at < 64 ? size - at : 64) < 0) exit(1);
  }
}

FRAME void SendResponse(const void* body, size_t size) {
  const size_t room = ZSTD_compressBound(size);
  char* packed = malloc(room + sizeof(uint64_t));
  const uint64_t tag = HashBytes(body, size);
  const size_t packed_size = ZSTD_compressCCtx(compressor, packed, room, body, size, 3);
  memcpy(packed + packed_size, &tag, sizeof tag);
  WritePackets(packed, packed_size + sizeof tag);
  free(packed);
}

FRAME static void ServeBatch(void) {
  for (int i = 0; i < kRequestsInABatch; ++i) HandleRequest();
}

static int64_t NowNs(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

FRAME static void RunEventLoop(double seconds) {
  const int64_t end_ns = NowNs() + (int64_t)(seconds * 1e9);
  for (int64_t next_ns = NowNs(); NowNs() < end_ns;) {
    ServeBatch();
    next_ns += 1000000000L / kBatchesASecond;
    const struct timespec next = {next_ns / 1000000000L, next_ns % 1000000000L};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
}

static double CpuSeconds(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char** argv) {
  // The time so far includes that of the program that started this one.
  const double before = CpuSeconds();
  client = open("/dev/null", O_WRONLY);
  compressor = ZSTD_createCCtx();
  RunEventLoop(argc > 1 ? strtod(argv[1], NULL) : 10);
  printf("%f\n", CpuSeconds() - before);
  return 0;
}
