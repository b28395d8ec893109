#include "userspace/dwarf/unit.h"

#include <dwarf.h>

#include <algorithm>
#include <tuple>

#include "userspace/base/parallel.h"

namespace wideprof::dwarf {
namespace {

using VisitRange = absl::FunctionRef<void(uint64_t, uint64_t)>;

ByteReader At(absl::string_view section, uint64_t offset) {
  return ByteReader(section).From(offset);
}

uint64_t ElementOf(absl::string_view table, uint64_t index, size_t element_size) {
  return At(table, index * element_size).ReadSized(element_size);
}

bool IsAddress(const Value& value) {
  return value.form == DW_FORM_addr || value.form == DW_FORM_addrx ||
         value.form == DW_FORM_GNU_addr_index ||
         (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

void ReadOldRanges(const Unit& unit, ByteReader list, VisitRange visit) {
  const size_t size = unit.encoding.address_size;
  for (uint64_t base = unit.base_address;;) {
    const uint64_t start = list.ReadSized(size);
    const uint64_t end = list.ReadSized(size);
    if (start == 0 && end == 0) return;
    if (start == (size == 4 ? UINT32_MAX : UINT64_MAX)) {
      base = end;
    } else {
      visit(base + start, base + end);
    }
  }
}

void ReadRangeList(const Unit& unit, ByteReader list, VisitRange visit) {
  const auto indexed = [&] { return unit.Address({DW_FORM_addrx, list.ReadUnsigned()}); };
  const auto direct = [&] { return list.ReadSized(unit.encoding.address_size); };
  for (uint64_t base = unit.base_address, start = 0;;) {
    switch (list.Read<uint8_t>()) {
      case DW_RLE_base_addressx:
        base = indexed();
        break;
      case DW_RLE_base_address:
        base = direct();
        break;
      case DW_RLE_startx_endx:
        start = indexed();
        visit(start, indexed());
        break;
      case DW_RLE_startx_length:
        start = indexed();
        visit(start, start + list.ReadUnsigned());
        break;
      case DW_RLE_offset_pair:
        start = base + list.ReadUnsigned();
        visit(start, base + list.ReadUnsigned());
        break;
      case DW_RLE_start_end:
        start = direct();
        visit(start, direct());
        break;
      case DW_RLE_start_length:
        start = direct();
        visit(start, start + list.ReadUnsigned());
        break;
      default:
        return;
    }
  }
}

// Returns false for a unit that is of no use.
bool ReadHeader(ByteReader& section, Unit& unit, uint64_t& abbreviations_at) {
  unit.start = section.address();
  Encoding& encoding = unit.encoding;
  ByteReader& bytes = unit.entries = TakeContribution(section, encoding);
  encoding.version = bytes.Read<uint16_t>();
  uint8_t type = DW_UT_compile;
  if (encoding.version >= 5) {
    type = bytes.Read<uint8_t>();
    encoding.address_size = bytes.Read<uint8_t>();
  }
  abbreviations_at = bytes.ReadSized(encoding.offset_size);
  if (encoding.version < 5) encoding.address_size = bytes.Read<uint8_t>();
  if (type == DW_UT_skeleton || type == DW_UT_split_compile) unit.split_id = bytes.Read<uint64_t>();
  return bytes.ok() && encoding.version >= 2 && encoding.version <= 5 && type != DW_UT_type &&
         type != DW_UT_split_type && (encoding.address_size == 4 || encoding.address_size == 8);
}

void ReadRoot(const Sections& sections, bool is_split, Unit& unit) {
  Entry& root = unit.root;
  unit.ReadEntry(unit.entries.address(), root);
  if (root[kSplitId]) unit.split_id = root[kSplitId].number;
  if (is_split && unit.encoding.version >= 5) {
    // Its tables begin right after their headers.
    const size_t length_size = unit.encoding.offset_size == 8 ? 12 : 4;
    root[kStringBase].number = length_size + 4;
    root[kRangeListBase].number = length_size + 8;
  }
  unit.addresses = At(sections.addr, root[kAddressBase].number).rest();
  unit.string_offsets = At(sections.str_offsets, root[kStringBase].number).rest();
  unit.range_list_offsets = At(sections.rnglists, root[kRangeListBase].number).rest();
  unit.ranges = sections.ranges;
  unit.base_address = unit.Address(root[kLowPc]);
}

// The parts of a .dwp's sections that each of its units owns.
std::vector<Sections> SplitPackage(const Sections& package) {
  ByteReader index(package.cu_index);
  const uint16_t version = index.Read<uint32_t>();
  const uint64_t columns = index.Read<uint32_t>();
  const uint64_t rows = index.Read<uint32_t>();
  index.Skip(uint64_t{index.Read<uint32_t>()} * 12);  // a hash table
  const absl::string_view kinds = index.Take(columns * 4).rest();
  ByteReader offsets = index.Take(columns * rows * 4);
  std::vector<Sections> parts;
  while (!offsets.empty() && !index.empty()) {
    Sections& part = parts.emplace_back(package);
    for (uint64_t column = 0; column < columns; ++column) {
      const auto offset = offsets.Read<uint32_t>();
      const auto size = index.Read<uint32_t>();
      const auto narrow = [&](absl::string_view& section) {
        section = At(section, offset).Take(size).rest();
      };
      const uint64_t kind = ElementOf(kinds, column, 4);
      if (kind == DW_SECT_INFO) narrow(part.info);
      if (kind == DW_SECT_ABBREV) narrow(part.abbrev);
      if (kind == DW_SECT_STR_OFFSETS) narrow(part.str_offsets);
      if (kind == DW_SECT_RNGLISTS && version >= 5) narrow(part.rnglists);
    }
  }
  return parts;
}

}  // namespace

uint16_t Unit::ReadEntry(uint64_t offset, Entry& entry) const {
  ByteReader bytes = entries.From(offset);
  const Abbreviation* abbreviation = abbreviations->Find(bytes.ReadUnsigned());
  if (abbreviation == nullptr) return 0;
  entry = abbreviations->Read(*abbreviation, bytes);
  return bytes.ok() ? abbreviation->tag : 0;
}

absl::string_view Unit::Text(const Value& value) const {
  const Sections& sections = list->sections();
  switch (value.form) {
    case DW_FORM_string:
      return At(sections.info, value.number).ReadTerminated();
    case DW_FORM_strp:
      return At(sections.str, value.number).ReadTerminated();
    case DW_FORM_line_strp:
      return At(sections.line_str, value.number).ReadTerminated();
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
      if (list->supplement() == nullptr) return {};
      return At(list->supplement()->sections().str, value.number).ReadTerminated();
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
      if (value.number >= string_offsets.size() / encoding.offset_size) return {};
      return At(sections.str, ElementOf(string_offsets, value.number, encoding.offset_size))
          .ReadTerminated();
    default:
      return {};
  }
}

uint64_t Unit::Address(const Value& value) const {
  if (value.form == DW_FORM_addr) return value.number;
  return IsAddress(value) ? ElementOf(addresses, value.number, encoding.address_size) : 0;
}

EntryPlace Unit::Target(const Value& reference) const {
  switch (reference.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
      return {this, start + reference.number};
    case DW_FORM_ref_addr:
      return list->PlaceOf(reference.number);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
      return list->supplement() ? list->supplement()->PlaceOf(reference.number) : EntryPlace();
    default:
      return {};
  }
}

void Unit::ForEachRange(const Entry& entry, VisitRange visit) const {
  if (const Value& where = entry[kRanges]; where.form == DW_FORM_rnglistx) {
    const uint64_t offset = ElementOf(range_list_offsets, where.number, encoding.offset_size);
    ReadRangeList(*this, At(range_list_offsets, offset), visit);
  } else if (where && encoding.version >= 5) {
    ReadRangeList(*this, At(list->sections().rnglists, where.number), visit);
  } else if (where) {
    ReadOldRanges(*this, At(ranges, where.number), visit);
  } else if (const Value& high = entry[kHighPc]) {
    const uint64_t low = Address(entry[kLowPc]);
    visit(low, IsAddress(high) ? Address(high) : low + high.number);
  }
}

void Unit::JoinTo(const Unit& skeleton) {
  base_address = skeleton.base_address;
  addresses = skeleton.addresses;
  ranges = At(skeleton.ranges, skeleton.root[kSplitRangesBase].number).rest();
}

UnitList::UnitList(const Sections& sections, const UnitList* supplement, bool is_split)
    : sections_(sections), supplement_(supplement) {
  // Units may share a table, as dwz makes them.
  absl::flat_hash_map<std::tuple<uint64_t, uint16_t, uint8_t, uint8_t>, size_t> table_numbers;
  std::vector<std::pair<uint64_t, Encoding>> tables;
  std::vector<size_t> table_of_unit;
  for (ByteReader section(sections.info); !section.empty();) {
    Unit unit = {.list = this};
    uint64_t table_at = 0;
    if (!ReadHeader(section, unit, table_at)) continue;
    const auto [version, address_size, offset_size] = unit.encoding;
    const auto [table, is_new] =
        table_numbers.try_emplace({table_at, version, address_size, offset_size}, tables.size());
    if (is_new) tables.emplace_back(table_at, unit.encoding);
    table_of_unit.push_back(table->second);
    units_.push_back(unit);
  }
  abbreviations_.resize(tables.size());
  ParallelFor(tables.size(), [&](size_t i, size_t) {
    abbreviations_[i] = Abbreviations(At(sections.abbrev, tables[i].first), tables[i].second);
  });
  for (size_t i = 0; i < units_.size(); ++i) {
    units_[i].abbreviations = &abbreviations_[table_of_unit[i]];
    ReadRoot(sections, is_split, units_[i]);
  }
}

EntryPlace UnitList::PlaceOf(uint64_t offset) const {
  const auto after = std::partition_point(units_.begin(), units_.end(),
                                          [&](const Unit& unit) { return unit.start <= offset; });
  return after == units_.begin() ? EntryPlace() : EntryPlace{&after[-1], offset};
}

SplitFile::SplitFile(const ElfFile& file) : file_(file, /*is_split=*/true) {
  const Sections& sections = file_.sections();
  for (const Sections& part :
       sections.cu_index.empty() ? std::vector{sections} : SplitPackage(sections)) {
    lists_.emplace_back(part, nullptr, /*is_split=*/true);
  }
}

void SplitFile::ForEachUnit(absl::FunctionRef<void(Unit&)> visit) {
  for (UnitList& list : lists_) {
    for (Unit& unit : list.units()) visit(unit);
  }
}

}  // namespace wideprof::dwarf
