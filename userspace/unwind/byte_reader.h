// Reads DWARF's encodings from untrusted bytes. A read past the end gives 0 and clears ok(), so a
// parser can check once, after a run of reads.
#pragma once

#include <cstdint>
#include <cstring>

#include "absl/strings/string_view.h"

namespace wideprof {

class ByteReader {
 public:
  ByteReader() = default;
  // `address` is where the first byte lies in the binary's address space.
  ByteReader(absl::string_view bytes, uint64_t address)
      : next_(bytes.data()),
        end_(bytes.data() + bytes.size()),
        end_address_(address + bytes.size()) {}

  bool ok() const { return ok_; }
  bool empty() const { return next_ == end_; }
  size_t size() const { return end_ - next_; }
  uint64_t address() const { return end_address_ - size(); }

  template <typename T>
  T Read() {
    T value = 0;
    if (size() < sizeof value) return Fail();
    std::memcpy(&value, next_, sizeof value);
    next_ += sizeof value;
    return value;
  }

  uint64_t ReadUnsigned() { return ReadLeb128(false); }
  int64_t ReadSigned() { return static_cast<int64_t>(ReadLeb128(true)); }

  // Consumes `count` bytes, and returns a reader of them.
  ByteReader Take(uint64_t count) {
    ByteReader part;
    if (count > size()) {
      Fail();
      part.Fail();
      return part;
    }
    part = ByteReader({next_, count}, address());
    next_ += count;
    return part;
  }

  // A reader of everything from `target` on.
  ByteReader From(uint64_t target) const {
    ByteReader rest = *this;
    rest.Take(target - address());
    return rest;
  }

  int Fail() {
    ok_ = false;
    next_ = end_;
    return 0;
  }

 private:
  uint64_t ReadLeb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70; shift += 7) {
      const auto byte = Read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift < 57) value |= ~uint64_t{0} << (shift + 7);
      return value;
    }
    return Fail();
  }

  const char* next_ = nullptr;
  const char* end_ = nullptr;
  uint64_t end_address_ = 0;
  bool ok_ = true;
};

}  // namespace wideprof
