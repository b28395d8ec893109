// Tells stacks apart by a running 128-bit digest, since a tree of all stacks would cost a cache
// miss for each frame.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/numeric/int128.h"

namespace wideprof {

// By default, of the empty stack.
class StackDigest {
 public:
  StackDigest With(uint64_t key) const {
    constexpr absl::uint128 kOdd = absl::MakeUint128(0x9e3779b97f4a7c15, 0xf39cc0605cedc835);
    const absl::uint128 product = (absl::MakeUint128(high_, low_) + key + 1) * kOdd;
    StackDigest next;
    next.high_ = absl::Uint128High64(product);
    next.low_ = absl::Uint128Low64(product) ^ next.high_;
    return next;
  }

  bool operator==(const StackDigest&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const StackDigest& digest) {
    return Hash::combine(std::move(hash), digest.low_);
  }

 private:
  uint64_t high_ = 0;
  uint64_t low_ = 1;
};

}  // namespace wideprof
