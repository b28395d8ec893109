// How attribute values are encoded, and the abbreviations that say which an entry has.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/byte_reader.h"

namespace wideprof::dwarf {

struct Encoding {
  uint16_t version = 0;
  uint8_t address_size = 0;
  uint8_t offset_size = 4;
};

// Reads a length, which also tells the offset size, and returns a reader of that many bytes.
ByteReader TakeContribution(ByteReader& section, Encoding& encoding);

struct Value {
  uint64_t form = 0;    // 0 if the attribute is absent
  uint64_t number = 0;  // for DW_FORM_string, the position of its text
  explicit operator bool() const { return form != 0; }
};

Value ReadValue(ByteReader& bytes, uint64_t form, const Encoding& encoding);

// The attributes that we read. Those that mean the same share one.
enum Slot : uint8_t {
  kName,
  kLinkageName,
  kOrigin,  // abstract_origin or specification
  kLowPc,
  kHighPc,
  kRanges,
  kCallFile,
  kCallLine,
  kLineTable,
  kCompileFolder,
  kSplitName,
  kSplitId,
  kAddressBase,
  kStringBase,
  kRangeListBase,
  kSplitRangesBase,
  kIgnored,
};
using Entry = std::array<Value, kIgnored + 1>;

struct Abbreviation {
  bool Has(Slot slot) const { return (slots >> slot & 1) != 0; }

  uint16_t tag = 0;
  bool has_children = false;
  uint32_t slots = 0;
  uint32_t first = 0;  // its attributes in the table's
  uint32_t count = 0;
  uint32_t fixed_count = 0;  // so many of the first have a fixed size,
  uint32_t fixed_bytes = 0;  // which sums to this
};

class Abbreviations {
 public:
  Abbreviations() = default;
  Abbreviations(ByteReader table, const Encoding& encoding);

  const Abbreviation* Find(uint64_t code) const {
    if (code - 1 < numbered_.size()) return &numbered_[code - 1];
    const auto found = others_.find(code);
    return found == others_.end() ? nullptr : &found->second;
  }

  // Each takes the attributes that follow an entry's code.
  Entry Read(const Abbreviation& abbreviation, ByteReader& bytes) const;
  void Skip(const Abbreviation& abbreviation, ByteReader& bytes) const {
    bytes.Skip(abbreviation.fixed_bytes);
    if (abbreviation.fixed_count != abbreviation.count) SkipVarying(abbreviation, bytes);
  }

 private:
  struct Attribute {
    uint16_t form;
    int8_t size;  // negative if it varies
    Slot slot;
    uint32_t constant;  // of DW_FORM_implicit_const
  };

  void SkipVarying(const Abbreviation& abbreviation, ByteReader& bytes) const;

  Encoding encoding_;
  std::vector<Abbreviation> numbered_;  // from 1, as compilers number them
  absl::flat_hash_map<uint64_t, Abbreviation> others_;
  std::vector<Attribute> attributes_;
};

}  // namespace wideprof::dwarf
