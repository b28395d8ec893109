// Makes a small picture of a large one.
#include <stdlib.h>
#include <string.h>

#include "service.h"

enum { kSide = 256 };

FRAME static uint8_t* DecodePicture(void) {
  uint8_t* pixels = malloc((size_t)kSide * kSide);
  for (int y = 0; y < kSide; ++y) {
    const uint32_t noise = NextRandom();
    for (int x = 0; x < kSide; ++x) pixels[y * kSide + x] = x + y + (noise >> (x % 24) & 15);
  }
  return pixels;
}

static inline int Around(const uint8_t* pixel, int side) {
  return pixel[-side] + pixel[-1] + pixel[1] + pixel[side];
}

FRAME static void Blur(uint8_t* pixels, int side) {
  uint8_t* copy = memcpy(malloc((size_t)side * side), pixels, (size_t)side * side);
  for (int at = side; at < side * (side - 1); ++at)
    pixels[at] = (4 * copy[at] + Around(copy + at, side)) / 8;
  free(copy);
}

// Halves it in place, again and again, and returns its side.
FRAME static int Shrink(uint8_t* pixels, int side) {
  if (side <= kSide / 4) return side;
  Blur(pixels, side);
  for (int y = 0; y < side / 2; ++y) {
    for (int x = 0; x < side / 2; ++x) pixels[y * side / 2 + x] = pixels[2 * (y * side + x)];
  }
  const int last_side = Shrink(pixels, side / 2);
  Blur(pixels, last_side);
  return last_side;
}

FRAME void HandleRequest(void) {
  uint8_t* pixels = DecodePicture();
  const int side = Shrink(pixels, kSide);
  pixels[0] ^= HashBytes(pixels, (size_t)kSide * kSide);
  SendResponse(pixels, (size_t)side * side);
  free(pixels);
}
