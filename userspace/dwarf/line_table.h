// A unit's line table: which source line each address belongs to.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/dwarf/unit.h"
#include "userspace/elf/address_ranges.h"

namespace wideprof::dwarf {

struct Line {
  uint32_t file;
  uint32_t number;  // 0 for code that belongs to no one line
};

class LineTable {
 public:
  // Reads the header. `unit` must outlive it.
  explicit LineTable(const Unit& unit);

  // Sorted and disjoint. Of the runs of code in the table, it takes those whose start `keep` takes.
  std::vector<AddressRange<Line>> ReadRows(absl::FunctionRef<bool(uint64_t)> keep) const;

  size_t file_count() const { return files_.size(); }
  // With the unit's folder, and without "." and ".." steps; empty if it has no name.
  std::string PathOf(uint32_t file) const;

 private:
  struct File {
    absl::string_view name;
    uint64_t folder = 0;
  };

  std::vector<File> ReadOldFiles(ByteReader& header, bool are_folders) const;
  std::vector<File> ReadFiles(ByteReader& header) const;

  const Unit& unit_;
  Encoding encoding_;
  uint8_t instruction_size_ = 0;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  absl::string_view operand_counts_;  // of the standard opcodes, from 1
  std::vector<File> folders_;
  std::vector<File> files_;
  ByteReader program_;
};

}  // namespace wideprof::dwarf
