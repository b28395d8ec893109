// Finds the entries of a binary's .eh_frame that cover a range of its code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/base/byte_reader.h"
#include "userspace/elf/elf_file.h"

namespace wideprof {

// What many functions share: DWARF's CIE.
struct CommonEntry {
  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint64_t return_register = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  ByteReader instructions;
};

// One function's: DWARF's FDE.
struct FunctionEntry {
  uint64_t begin = 0;
  uint64_t end = 0;
  ByteReader instructions;
  CommonEntry common;
};

// Reads a pointer in one of the DW_EH_PE encodings.
uint64_t ReadEncodedPointer(ByteReader& reader, uint8_t encoding);

class EhFrame {
 public:
  // `elf` must outlive this. A binary with no tables, or unreadable ones, has no entries.
  explicit EhFrame(const ElfFile& elf);

  // Visits the entries that overlap the addresses [begin, end), in order.
  void ForEachFunction(uint64_t begin, uint64_t end,
                       absl::FunctionRef<void(const FunctionEntry&)> visit);

 private:
  struct IndexEntry {
    uint64_t begin;
    uint64_t entry_address;
  };

  bool UseHeader(const ElfFile& elf);
  void BuildIndex();
  IndexEntry IndexAt(size_t position) const;
  std::optional<CommonEntry> ReadCommon(uint64_t address) const;
  std::optional<FunctionEntry> ReadFunction(uint64_t address);

  ByteReader entries_;
  // The linker's sorted table, or else one made here: `gcc -static` asks for none.
  ByteReader header_table_;
  uint64_t header_address_ = 0;
  std::vector<IndexEntry> own_index_;
  size_t count_ = 0;
  uint64_t last_common_address_ = 0;
  std::optional<CommonEntry> last_common_;
};

}  // namespace wideprof
