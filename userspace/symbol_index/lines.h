// An index's inlined calls and lines, from DWARF, on all CPUs.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "userspace/dwarf/unit.h"
#include "userspace/symbol_index/writer.h"

namespace wideprof {

// A unit whose entries are in a .dwo or .dwp file.
struct MissingUnit {
  uint64_t id = 0;
  std::string path;  // where the compiler put it
};

class LineIndexer {
 public:
  // The files must outlive it. `supplement` is the one that `file` links to, if it was found.
  LineIndexer(const ElfFile& file, const ElfFile* supplement,
              absl::Span<const ElfFile> split_files);

  const std::vector<MissingUnit>& missing_units() const { return missing_units_; }

  void Write(IndexWriter& writer) const;

 private:
  const std::vector<CodeSegment> code_;
  const dwarf::DebugFile file_;
  std::optional<dwarf::DebugFile> supplement_file_;
  std::optional<dwarf::UnitList> supplement_;
  std::optional<dwarf::UnitList> units_;
  std::deque<dwarf::SplitFile> split_files_;
  std::vector<const dwarf::Unit*> entry_units_;  // for each of units_: itself, or its split unit
  std::vector<MissingUnit> missing_units_;
};

}  // namespace wideprof
