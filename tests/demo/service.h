// What the demo's services share: a main loop that takes batches of requests at a steady rate for
// as many seconds as its argument says, and then prints the CPU time that it used.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A function that keeps a frame of its own, under its own name.
#define FRAME __attribute__((noipa))

// Each service has its own.
void HandleRequest(void);

uint32_t NextRandom(void);
uint64_t HashBytes(const void* bytes, size_t size);
// Compresses it, and writes it out.
void SendResponse(const void* body, size_t size);
