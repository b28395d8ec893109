#include "userspace/unwind/eh_frame.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <string>

namespace wideprof {
namespace {

ByteReader BytesFrom(const ElfFile& elf, uint64_t address) {
  const std::optional<uint64_t> offset = elf.OffsetOfAddress(address);
  if (!offset || *offset > elf.bytes().size()) return {};
  return {elf.bytes().substr(*offset), address};
}

// Consumes an entry, and returns what follows its length.
ByteReader TakeEntry(ByteReader& entries) {
  uint64_t length = entries.Read<uint32_t>();
  if (length == UINT32_MAX) length = entries.Read<uint64_t>();
  return entries.Take(length);
}

}  // namespace

uint64_t ReadEncodedPointer(ByteReader& reader, uint8_t encoding) {
  const uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? reader.address() : 0;
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return base + reader.Read<uint64_t>();
    case DW_EH_PE_udata4:
      return base + reader.Read<uint32_t>();
    case DW_EH_PE_sdata4:
      return base + reader.Read<int32_t>();
    case DW_EH_PE_udata2:
      return base + reader.Read<uint16_t>();
    case DW_EH_PE_sdata2:
      return base + reader.Read<int16_t>();
    case DW_EH_PE_uleb128:
      return base + reader.ReadUnsigned();
    case DW_EH_PE_sleb128:
      return base + reader.ReadSigned();
    default:
      return reader.Fail();
  }
}

EhFrame::EhFrame(const ElfFile& elf) {
  if (UseHeader(elf)) return;
  if (const auto section = elf.FindSection(".eh_frame")) {
    entries_ = ByteReader(elf.bytes().substr(section->offset, section->size), section->address);
  }
  BuildIndex();
}

bool EhFrame::UseHeader(const ElfFile& elf) {
  const auto segments = elf.segments();
  const auto* segment = std::find_if(segments.begin(), segments.end(),
                                     [](const auto& each) { return each.type == PT_GNU_EH_FRAME; });
  if (segment == segments.end()) return false;
  ByteReader header = BytesFrom(elf, segment->address);
  if (header.Read<uint8_t>() != 1) return false;
  const auto entries_encoding = header.Read<uint8_t>();
  const auto count_encoding = header.Read<uint8_t>();
  const auto table_encoding = header.Read<uint8_t>();
  entries_ = BytesFrom(elf, ReadEncodedPointer(header, entries_encoding));
  const uint64_t count = ReadEncodedPointer(header, count_encoding);
  if (table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) || count == 0 ||
      count > header.size() / 8) {
    return false;
  }
  header_table_ = header;
  header_address_ = segment->address;
  count_ = count;
  return true;
}

void EhFrame::BuildIndex() {
  for (ByteReader rest = entries_; !rest.empty();) {
    const uint64_t address = rest.address();
    if (TakeEntry(rest).empty()) break;
    if (const auto function = ReadFunction(address); function && function->begin < function->end) {
      own_index_.push_back({function->begin, address});
    }
  }
  std::sort(own_index_.begin(), own_index_.end(),
            [](const IndexEntry& a, const IndexEntry& b) { return a.begin < b.begin; });
  count_ = own_index_.size();
}

EhFrame::IndexEntry EhFrame::IndexAt(size_t position) const {
  if (!own_index_.empty()) return own_index_[position];
  ByteReader pair = header_table_.From(header_table_.address() + position * 8);
  const uint64_t begin = header_address_ + pair.Read<int32_t>();
  return {begin, header_address_ + pair.Read<int32_t>()};
}

std::optional<CommonEntry> EhFrame::ReadCommon(uint64_t address) const {
  ByteReader at = entries_.From(address);
  ByteReader entry = TakeEntry(at);
  if (entry.Read<uint32_t>() != 0) return std::nullopt;
  const auto version = entry.Read<uint8_t>();
  std::string augmentation;
  while (const char letter = entry.Read<char>()) {
    if (augmentation.size() == 8) return std::nullopt;
    augmentation += letter;
  }
  CommonEntry common;
  common.has_augmentation_data = augmentation.starts_with('z');
  if ((version != 1 && version != 3) || (!augmentation.empty() && !common.has_augmentation_data)) {
    return std::nullopt;
  }
  common.code_alignment = entry.ReadUnsigned();
  common.data_alignment = entry.ReadSigned();
  common.return_register = version == 1 ? entry.Read<uint8_t>() : entry.ReadUnsigned();
  ByteReader data = entry.Take(common.has_augmentation_data ? entry.ReadUnsigned() : 0);
  for (const char letter : augmentation) {
    if (letter == 'S') common.is_signal_frame = true;
    if (letter == 'R') common.pointer_encoding = data.Read<uint8_t>();
    if (letter == 'L') data.Read<uint8_t>();
    if (letter == 'P') ReadEncodedPointer(data, data.Read<uint8_t>());
  }
  common.instructions = entry;
  // Every function replays these instructions, and real ones are a few bytes.
  if (!entry.ok() || !data.ok() || entry.size() > 1024) return std::nullopt;
  return common;
}

std::optional<FunctionEntry> EhFrame::ReadFunction(uint64_t address) {
  ByteReader at = entries_.From(address);
  ByteReader entry = TakeEntry(at);
  const uint64_t pointer_address = entry.address();
  const auto distance = entry.Read<uint32_t>();
  if (distance == 0) return std::nullopt;
  if (!last_common_ || pointer_address - distance != last_common_address_) {
    last_common_address_ = pointer_address - distance;
    last_common_ = ReadCommon(last_common_address_);
  }
  if (!last_common_) return std::nullopt;
  FunctionEntry function = {.common = *last_common_};
  function.begin = ReadEncodedPointer(entry, last_common_->pointer_encoding);
  function.end = function.begin + ReadEncodedPointer(entry, last_common_->pointer_encoding & 0x0f);
  if (last_common_->has_augmentation_data) entry.Take(entry.ReadUnsigned());
  function.instructions = entry;
  if (!entry.ok()) return std::nullopt;
  return function;
}

void EhFrame::ForEachFunction(uint64_t begin, uint64_t end,
                              absl::FunctionRef<void(const FunctionEntry&)> visit) {
  // The last entry that starts at or before `begin`.
  size_t position = 0;
  for (size_t count = count_; count > 1; count -= count / 2) {
    if (IndexAt(position + count / 2).begin <= begin) position += count / 2;
  }
  for (; position < count_; ++position) {
    const IndexEntry index = IndexAt(position);
    if (index.begin >= end) break;
    const std::optional<FunctionEntry> function = ReadFunction(index.entry_address);
    if (function && function->begin < end && function->end > begin) visit(*function);
  }
}

}  // namespace wideprof
