// A toy web shop that serves requests for MS of CPU time. Version 2 has a planted regression:
// FindProduct scans the catalogue instead of halving it.
//
//   shop MS
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

enum { kProducts = 6000, kItems = 8, kTextBytes = 2048 };

struct Item {
  long id;
  double price;
};

static struct Item catalogue[kProducts];

FRAME void ReadRequest(char* text, unsigned* seed) {
  for (int i = 0; i < kItems; ++i) text += sprintf(text, "%d ", 3 * (rand_r(seed) % kProducts));
}

FRAME void ParseRequest(char* text, struct Item* basket) {
  for (int i = 0; i < kItems; ++i) basket[i].id = strtol(text, &text, 10);
}

FRAME const struct Item* FindProduct(long id) {
  const struct Item* item = catalogue;
#if VERSION == 1
  for (long left = kProducts; left > 1; left -= left / 2) {
    if (item[left / 2].id <= id) item += left / 2;
  }
#else
  while (item->id != id) ++item;
#endif
  return item;
}

FRAME int ComparePrices(const void* a, const void* b) {
  return ((const struct Item*)a)->price < ((const struct Item*)b)->price ? -1 : 1;
}

FRAME void PriceBasket(struct Item* basket) {
  for (int i = 0; i < kItems; ++i) basket[i].price = FindProduct(basket[i].id)->price;
  qsort(basket, kItems, sizeof *basket, ComparePrices);
}

INLINE unsigned Checksum(const char* text) {
  unsigned sum = 0;
  for (; *text; ++text) sum = (sum * 31 + *text) % 1000003;
  return sum;
}

FRAME int RenderRow(char* text, const struct Item* item) {
  return sprintf(text, "<tr><td>%ld<td>%.2f\n", item->id, item->price);
}

FRAME void RenderPage(char* page, const struct Item* basket) {
  char* end = page;
  for (int i = 0; i < kItems; ++i) end += RenderRow(end, &basket[i]);
  sprintf(end, "%08x", Checksum(page));
}

FRAME void SendReply(const char* page) {
  const int socket = open("/dev/null", O_WRONLY);
  Require(write(socket, page, strlen(page)) > 0, "write");
  close(socket);
}

FRAME void HandleRequest(unsigned* seed) {
  char text[kTextBytes];
  struct Item basket[kItems];
  ReadRequest(text, seed);
  ParseRequest(text, basket);
  PriceBasket(basket);
  RenderPage(text, basket);
  SendReply(text);
}

int main(int argc, char** argv) {
  unsigned seed = 1;
  for (long i = 0; i < kProducts; ++i)
    catalogue[i] = (struct Item){3 * i, rand_r(&seed) % 9999 / 100.0};
  FOR_CPU_TIME(Argument(argc, argv, 1)) {
    for (int i = 0; i < 100; ++i) HandleRequest(&seed);
  }
  return 0;
}
