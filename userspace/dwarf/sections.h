// The DWARF sections that names and lines come from, unpacked. Like all of this folder, it is for
// confined jobs: a corrupt file gives fewer results, and a hostile one may use up time or memory.
#pragma once

#include <string>
#include <vector>

#include "userspace/elf/elf_file.h"

namespace wideprof::dwarf {

struct Sections {
  absl::string_view info, abbrev, line, str, line_str, str_offsets, addr, ranges, rnglists;
  absl::string_view cu_index;  // of a .dwp
};

class DebugFile {
 public:
  // Points into `file`, which must outlive it. With `is_split` it takes the .dwo sections.
  explicit DebugFile(const ElfFile& file, bool is_split = false);
  DebugFile(const DebugFile&) = delete;

  const Sections& sections() const { return sections_; }

 private:
  Sections sections_;
  std::vector<std::unique_ptr<char, void (*)(void*)>> unpacked_;
};

// The size of ".debug_NAME" once it is unpacked; 0 if there is none.
uint64_t DebugSectionBytes(const ElfFile& file, absl::string_view name);

inline bool HasLines(const ElfFile& file) {
  return DebugSectionBytes(file, "info") != 0 && DebugSectionBytes(file, "line") != 0;
}

// The file that dwz moved shared entries to. The build ID is in hex.
struct SupplementLink {
  std::string path;
  std::string build_id;
};
SupplementLink ReadSupplementLink(const ElfFile& file);

// What a supplement is known by: its build ID, or the checksum in its .debug_sup.
std::string SupplementIdOf(const ElfFile& file);

}  // namespace wideprof::dwarf
