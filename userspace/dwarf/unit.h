// The units of a .debug_info section, and what their attribute values refer to.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/dwarf/forms.h"
#include "userspace/dwarf/sections.h"

namespace wideprof::dwarf {

class UnitList;
struct Unit;

struct EntryPlace {
  const Unit* unit = nullptr;  // null if there is no such entry
  uint64_t offset = 0;         // in its .debug_info
};

struct Unit {
  // The tag, or 0 if there is no entry there.
  uint16_t ReadEntry(uint64_t offset, Entry& entry) const;

  // Each gives nothing for a value that is absent or corrupt.
  absl::string_view Text(const Value& value) const;
  uint64_t Address(const Value& value) const;
  EntryPlace Target(const Value& reference) const;
  void ForEachRange(const Entry& entry,
                    absl::FunctionRef<void(uint64_t start, uint64_t end)> visit) const;

  // Makes this split unit take its addresses from its skeleton.
  void JoinTo(const Unit& skeleton);

  const UnitList* list = nullptr;
  uint64_t start = 0;  // of its header
  ByteReader entries;  // from the root on
  Encoding encoding;
  const Abbreviations* abbreviations = nullptr;
  Entry root;
  uint64_t split_id = 0;  // the same in a skeleton and its split unit

  uint64_t base_address = 0;
  // Each begins at the unit's base in its section.
  absl::string_view addresses, string_offsets, ranges, range_list_offsets;
};

// Leaves out type units, which hold no code.
class UnitList {
 public:
  // All that it is given must outlive it.
  explicit UnitList(const Sections& sections, const UnitList* supplement = nullptr,
                    bool is_split = false);
  UnitList(const UnitList&) = delete;

  const Sections& sections() const { return sections_; }
  const UnitList* supplement() const { return supplement_; }
  std::vector<Unit>& units() { return units_; }
  const std::vector<Unit>& units() const { return units_; }

  EntryPlace PlaceOf(uint64_t offset) const;

 private:
  const Sections sections_;
  const UnitList* const supplement_;
  std::vector<Unit> units_;
  std::vector<Abbreviations> abbreviations_;
};

// The split units of a .dwo file, or of all those that a .dwp file holds.
class SplitFile {
 public:
  explicit SplitFile(const ElfFile& file);

  void ForEachUnit(absl::FunctionRef<void(Unit&)> visit);

 private:
  DebugFile file_;
  std::deque<UnitList> lists_;
};

}  // namespace wideprof::dwarf
