// A binary's identity and layout. Any file may be hostile: open it only in a confined job
// (base/job.h). Nothing here needs a system call that such a job lacks.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "userspace/base/status.h"
#include "userspace/profile/code_segment.h"

namespace wideprof {

// In both, [offset, offset + size) is clipped to the file, so it is always within bytes().
struct Segment {
  uint32_t type = 0;   // PT_LOAD, ...
  uint32_t flags = 0;  // PF_X, ...
  uint64_t address = 0;
  uint64_t offset = 0;
  uint64_t file_size = 0;
  uint64_t memory_size = 0;
};

struct Section {
  uint64_t address = 0;
  uint64_t offset = 0;
  uint64_t size = 0;  // 0 if it has no bytes in this file, as a debug file's .text
  bool is_compressed = false;
};

class ElfFile {
 public:
  // Both fail with kUnimplemented for what is not a little-endian ELF file, and with kDataLoss for
  // a corrupt one. Open maps the file, and leaves `fd` to the caller; FromMemory copies `image`.
  static absl::StatusOr<ElfFile> Open(int fd);
  static absl::StatusOr<ElfFile> FromMemory(absl::string_view image);

  Elf* elf() const { return elf_.get(); }
  absl::string_view bytes() const { return bytes_; }
  uint16_t machine() const { return header_.e_machine; }
  bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }
  // As by a download that ended early: the section headers are last.
  bool is_cut_short() const {
    return header_.e_shoff + uint64_t{header_.e_shnum} * header_.e_shentsize > bytes_.size();
  }
  uint64_t entry() const { return header_.e_entry; }
  // All the program headers, in the file's order.
  absl::Span<const Segment> segments() const { return segments_; }

  // In lower-case hex; empty if there is none.
  std::string BuildId() const;

  // The executable segments. In a debug file their offsets mean nothing.
  std::vector<CodeSegment> Code() const;

  std::optional<Section> FindSection(absl::string_view name) const;
  // As they are in the file; empty if there is no such section.
  absl::string_view BytesOfSection(absl::string_view name) const;

  // These convert the position of one byte that a PT_LOAD segment holds. Segments can share a file
  // page (lld's do), so a mapping's page-aligned offset may belong to the segment before it.
  std::optional<uint64_t> AddressOfOffset(uint64_t offset) const;
  std::optional<uint64_t> OffsetOfAddress(uint64_t address) const;

 private:
  ElfFile() = default;
  // Takes ownership of `elf`, which may be null.
  absl::Status ReadHeaders(Elf* elf);
  Section Clip(uint64_t address, uint64_t offset, uint64_t size) const;

  std::vector<char> image_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  absl::string_view bytes_;
  GElf_Ehdr header_{};
  std::vector<Segment> segments_;
};

// The GNU build ID in a run of ELF notes, such as /sys/kernel/notes, as hex; empty if there is
// none.
std::string BuildIdInNotes(absl::string_view notes);

}  // namespace wideprof
