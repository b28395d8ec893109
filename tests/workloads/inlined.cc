// Spins in a call that is inlined twice over. The tests find the marked lines.
namespace shop {

volatile unsigned long sink;

class Cart {
 public:
  [[gnu::always_inline]] void Weigh(unsigned long item) const {
    sink = sink * 31 + item * weight_;  // LINE weigh
  }
  [[gnu::noinline]] void Total(unsigned long items) const;

 private:
  unsigned long weight_ = sink + 3;
};

namespace {
[[gnu::always_inline]] inline void Scan(const Cart& cart, unsigned long item) {
  cart.Weigh(item);  // LINE scan
}
}  // namespace

void Cart::Total(unsigned long items) const {
  for (unsigned long item = 0; item < items; ++item) {
    Scan(*this, item);  // LINE total
  }
}

// Dropped by --gc-sections, which leaves its debug info at address 0.
void Unused(const Cart& cart) {
#pragma GCC unroll 256
  for (int item = 0; item < 256; ++item) Scan(cart, item);
}

}  // namespace shop

int main(int argc, char** /*argv*/) {
  const shop::Cart cart;
  cart.Total(200'000'000UL * argc);  // LINE main
  return shop::sink == 1;
}
