// Prices a cart. Release 1.5 lets coupons stack, and pays for it in ApplyCoupons.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "service.h"

enum { kItems = 400, kCoupons = 1024, kLineBytes = 64 };

struct Item {
  uint32_t product;
  uint32_t cents;
  char* title;
};

// In order of product.
static struct Coupon {
  uint32_t product;
  uint32_t percent;
} coupons[kCoupons];

FRAME static void LoadCoupons(void) {
  for (uint32_t i = 0; i < kCoupons; ++i) coupons[i] = (struct Coupon){4 * i, i % 30};
}

FRAME static void ParseCart(struct Item* items) {
  for (int i = 0; i < kItems; ++i) {
    char line[kLineBytes];
    snprintf(line, sizeof line, "%u %u article", NextRandom() % 4096, NextRandom() % 10000);
    char* rest = line;
    items[i].product = strtoul(rest, &rest, 10);
    items[i].cents = strtoul(rest, &rest, 10);
    items[i].title = strdup(rest + 1);
  }
}

static inline uint32_t Discounted(uint32_t cents, const struct Coupon* coupon) {
  return cents - cents * coupon->percent / 100;
}

FRAME static void ApplyCoupons(struct Item* items) {
  for (int i = 0; i < kItems; ++i) {
#if RELEASE >= 15
    for (int each = 0; each < kCoupons; ++each) {
      if (coupons[each].product == items[i].product)
        items[i].cents = Discounted(items[i].cents, &coupons[each]);
    }
#else
    const struct Coupon* coupon = &coupons[items[i].product / 4];
    if (coupon->product == items[i].product) items[i].cents = Discounted(items[i].cents, coupon);
#endif
  }
}

FRAME static void AddTax(struct Item* items) {
  for (int i = 0; i < kItems; ++i) {
    for (uint32_t rule = 1; rule <= 24; ++rule) items[i].cents += items[i].cents / (200 + rule);
  }
}

FRAME static int ByPrice(const void* a, const void* b) {
  return (int)((const struct Item*)a)->cents - (int)((const struct Item*)b)->cents;
}

FRAME static void PriceCart(struct Item* items) {
  ApplyCoupons(items);
  AddTax(items);
  qsort(items, kItems, sizeof *items, ByPrice);
}

FRAME static size_t SerializeReceipt(const struct Item* items, char* text) {
  size_t size = 0;
  for (int i = 0; i < kItems; ++i) {
    size += snprintf(text + size, kLineBytes, "{\"%s\":%u,\"cents\":%u},", items[i].title,
                     items[i].product, items[i].cents);
  }
  return size;
}

FRAME void HandleRequest(void) {
  if (coupons[1].product == 0) LoadCoupons();
  struct Item* items = calloc(kItems, sizeof *items);
  char* receipt = malloc((size_t)kItems * kLineBytes);
  ParseCart(items);
  PriceCart(items);
  SendResponse(receipt, SerializeReceipt(items, receipt));
  for (int i = 0; i < kItems; ++i) free(items[i].title);
  free(receipt);
  free(items);
}
