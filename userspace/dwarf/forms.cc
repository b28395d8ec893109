#include "userspace/dwarf/forms.h"

#include <dwarf.h>

namespace wideprof::dwarf {
namespace {

int FixedSize(uint64_t form, const Encoding& encoding) {
  switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
      return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
      return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
      return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
      return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
      return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
      return 8;
    case DW_FORM_data16:
      return 16;
    case DW_FORM_addr:
      return encoding.address_size;
    case DW_FORM_ref_addr:
      return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
      return encoding.offset_size;
    default:
      return -1;
  }
}

uint64_t ReadVarying(ByteReader& bytes, uint64_t form) {
  const uint64_t position = bytes.address();
  switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
      return bytes.ReadUnsigned();
    case DW_FORM_sdata:
      return bytes.ReadSigned();
    case DW_FORM_string:
      bytes.ReadTerminated();
      break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
      bytes.Skip(bytes.ReadUnsigned());
      break;
    case DW_FORM_block1:
      bytes.Skip(bytes.Read<uint8_t>());
      break;
    case DW_FORM_block2:
      bytes.Skip(bytes.Read<uint16_t>());
      break;
    case DW_FORM_block4:
      bytes.Skip(bytes.Read<uint32_t>());
      break;
    default:
      bytes.Fail();
  }
  return position;
}

Slot SlotOf(uint64_t attribute) {
  switch (attribute) {
    case DW_AT_name:
      return kName;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
      return kLinkageName;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
      return kOrigin;
    case DW_AT_low_pc:
      return kLowPc;
    case DW_AT_high_pc:
      return kHighPc;
    case DW_AT_ranges:
      return kRanges;
    case DW_AT_call_file:
      return kCallFile;
    case DW_AT_call_line:
      return kCallLine;
    case DW_AT_stmt_list:
      return kLineTable;
    case DW_AT_comp_dir:
      return kCompileFolder;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
      return kSplitName;
    case DW_AT_GNU_dwo_id:
      return kSplitId;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
      return kAddressBase;
    case DW_AT_str_offsets_base:
      return kStringBase;
    case DW_AT_rnglists_base:
      return kRangeListBase;
    case DW_AT_GNU_ranges_base:
      return kSplitRangesBase;
    default:
      return kIgnored;
  }
}

}  // namespace

ByteReader TakeContribution(ByteReader& section, Encoding& encoding) {
  uint64_t length = section.Read<uint32_t>();
  encoding.offset_size = length == UINT32_MAX ? 8 : 4;
  if (length == UINT32_MAX) length = section.Read<uint64_t>();
  return section.Take(length);
}

Value ReadValue(ByteReader& bytes, uint64_t form, const Encoding& encoding) {
  if (form == DW_FORM_indirect) form = bytes.ReadUnsigned();
  const int size = FixedSize(form, encoding);
  return {form, size >= 0 ? bytes.ReadSized(size) : ReadVarying(bytes, form)};
}

Abbreviations::Abbreviations(ByteReader table, const Encoding& encoding) : encoding_(encoding) {
  while (const uint64_t code = table.ReadUnsigned()) {
    Abbreviation added = {.tag = static_cast<uint16_t>(table.ReadUnsigned()),
                          .has_children = table.Read<uint8_t>() != 0,
                          .first = static_cast<uint32_t>(attributes_.size())};
    while (true) {
      const uint64_t name = table.ReadUnsigned();
      const uint16_t form = table.ReadUnsigned();
      if (name == 0 && form == 0) break;
      const Attribute attribute = {
          form, static_cast<int8_t>(FixedSize(form, encoding)), SlotOf(name),
          static_cast<uint32_t>(form == DW_FORM_implicit_const ? table.ReadSigned() : 0)};
      attributes_.push_back(attribute);
      added.slots |= 1U << attribute.slot;
      if (added.fixed_count == added.count++ && attribute.size >= 0) {
        ++added.fixed_count;
        added.fixed_bytes += attribute.size;
      }
    }
    if (code == numbered_.size() + 1) {
      numbered_.push_back(added);
    } else {
      others_[code] = added;
    }
  }
}

Entry Abbreviations::Read(const Abbreviation& abbreviation, ByteReader& bytes) const {
  Entry entry;
  for (uint32_t i = 0; i < abbreviation.count; ++i) {
    const auto& [form, size, slot, constant] = attributes_[abbreviation.first + i];
    entry[slot] = size >= 0 ? Value{form, bytes.ReadSized(size) + constant}
                            : ReadValue(bytes, form, encoding_);
  }
  return entry;
}

void Abbreviations::SkipVarying(const Abbreviation& abbreviation, ByteReader& bytes) const {
  for (uint32_t i = abbreviation.fixed_count; i < abbreviation.count; ++i) {
    const Attribute& attribute = attributes_[abbreviation.first + i];
    if (attribute.size >= 0) {
      bytes.Skip(attribute.size);
    } else {
      ReadValue(bytes, attribute.form, encoding_);
    }
  }
}

}  // namespace wideprof::dwarf
