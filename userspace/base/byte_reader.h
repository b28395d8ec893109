// Reads fixed and LEB128 numbers from untrusted bytes. A read past the end gives 0 and clears ok(),
// so a parser can check once, after a run of reads.
#pragma once

#include <cstdint>
#include <cstring>

#include "absl/strings/string_view.h"

namespace wideprof {

class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(absl::string_view bytes) : ByteReader(bytes, 0) {}
  // `address` is where the first byte lies in the binary's address space.
  ByteReader(absl::string_view bytes, uint64_t address)
      : next_(bytes.data()),
        end_(bytes.data() + bytes.size()),
        end_address_(address + bytes.size()) {}

  bool ok() const { return ok_; }
  bool empty() const { return next_ == end_; }
  size_t size() const { return end_ - next_; }
  uint64_t address() const { return end_address_ - size(); }
  absl::string_view rest() const { return {next_, size()}; }

  template <typename T>
  T Read() {
    T value = 0;
    if (size() < sizeof value) return Fail();
    std::memcpy(&value, next_, sizeof value);
    next_ += sizeof value;
    return value;
  }

  uint64_t ReadUnsigned() {
    if (!empty() && (*next_ & 0x80) == 0) return *next_++;
    return ReadLeb128(false);
  }
  int64_t ReadSigned() { return static_cast<int64_t>(ReadLeb128(true)); }

  // A little-endian number of up to 8 bytes.
  uint64_t ReadSized(size_t bytes) {
    if (bytes == sizeof(uint32_t)) return Read<uint32_t>();
    if (bytes == sizeof(uint64_t)) return Read<uint64_t>();
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; ++i) value |= uint64_t{Read<uint8_t>()} << (8 * i % 64);
    return value;
  }

  // Text that ends in a zero byte.
  absl::string_view ReadTerminated() {
    const absl::string_view text(next_, strnlen(next_, size()));
    Skip(text.size() + 1);
    return ok_ ? text : absl::string_view();
  }

  // Text after its length, as AppendText writes it.
  absl::string_view ReadText() { return Take(ReadUnsigned()).rest(); }

  void Skip(uint64_t count) {
    if (count > size()) {
      Fail();
    } else {
      next_ += count;
    }
  }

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
    rest.Skip(target - address());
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

  const char* next_ = "";
  const char* end_ = next_;
  uint64_t end_address_ = 0;
  bool ok_ = true;
};

}  // namespace wideprof
