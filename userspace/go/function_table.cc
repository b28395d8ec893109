#include "userspace/go/function_table.h"

#include <algorithm>

#include "userspace/base/byte_reader.h"

namespace wideprof::go {
namespace {

constexpr uint32_t kMagic118 = 0xfffffff0;
constexpr uint32_t kMagic120 = 0xfffffff1;
constexpr uint8_t kTopFrame = 1;
constexpr uint8_t kWritesStackPointer = 2;
constexpr uint32_t kInlineIndexTable = 2;
constexpr uint32_t kInlineTreeData = 3;
// Words of the runtime's moduledata, which begins with the addresses of the header and the names.
constexpr size_t kTextWord = 22;
constexpr size_t kFunctionDataWord118 = 38;
constexpr size_t kFunctionDataWord120 = 40;

ByteReader At(absl::string_view bytes, uint64_t position) {
  return ByteReader(bytes).From(position);
}

bool IsHeader(ByteReader bytes) {
  const auto magic = bytes.Read<uint32_t>();
  return (magic == kMagic118 || magic == kMagic120) && bytes.Read<uint16_t>() == 0 &&
         bytes.Read<uint8_t>() <= 4 && bytes.Read<uint8_t>() == 8;
}

// From the header to the end of its section. An external linker merges it into another one.
ByteReader FindHeader(const ElfFile& file) {
  if (!file.FindSection(".go.buildinfo")) return {};
  for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"}) {
    const Section section = file.FindSection(name).value_or(Section());
    for (ByteReader rest(file.bytes().substr(section.offset, section.size), section.address);
         !rest.empty(); rest.Skip(8)) {
      if (IsHeader(rest)) return rest;
    }
  }
  return {};
}

// The words of the moduledata. Some linkers leave them to the loader's relocations.
std::vector<uint64_t> ReadModule(const ElfFile& file, uint64_t header, uint64_t names) {
  std::vector<uint64_t> words(kFunctionDataWord120 + 1);
  for (const char* name : {".go.module", ".noptrdata"}) {
    for (ByteReader rest(file.BytesOfSection(name)); !rest.empty();) {
      if (rest.Read<uint64_t>() != header || ByteReader(rest).Read<uint64_t>() != names) continue;
      for (size_t i = 1; i < words.size(); ++i) words[i] = rest.Read<uint64_t>();
      return words;
    }
  }
  const auto for_each_relocation = [&](auto visit) {
    for (const char* name : {".rela.dyn", ".rela"}) {
      for (ByteReader rest(file.BytesOfSection(name)); !rest.empty();) {
        const auto address = rest.Read<uint64_t>();
        rest.Skip(8);
        visit(address, rest.Read<uint64_t>());
      }
    }
  };
  uint64_t module = 0;
  for_each_relocation([&](uint64_t address, uint64_t value) {
    if (value == header) module = address;
  });
  for_each_relocation([&](uint64_t address, uint64_t value) {
    if (module != 0 && (address - module) / 8 < words.size()) words[(address - module) / 8] = value;
  });
  return words;
}

}  // namespace

std::optional<FunctionTable> FunctionTable::Find(const ElfFile& file) {
  ByteReader header = FindHeader(file);
  const uint64_t address = header.address();
  const absl::string_view whole = header.rest();
  FunctionTable table;
  table.has_start_lines_ = header.Read<uint32_t>() == kMagic120;
  header.Skip(2);
  table.instruction_bytes_ = header.Read<uint8_t>();
  header.Skip(1);
  table.count_ = header.Read<uint64_t>();
  header.Skip(16);  // the number of files, and the text's address until Go 1.26
  for (absl::string_view* part :
       {&table.names_, &table.unit_files_, &table.file_names_, &table.values_, &table.functions_}) {
    *part = At(whole, header.Read<uint64_t>()).rest();
  }
  if (!header.ok() || table.count_ >= table.functions_.size() / 8) return std::nullopt;
  const std::vector<uint64_t> module =
      ReadModule(file, address, address + (whole.size() - table.names_.size()));
  table.text_ = module[kTextWord];
  if (const auto offset = file.OffsetOfAddress(
          module[table.has_start_lines_ ? kFunctionDataWord120 : kFunctionDataWord118])) {
    table.call_trees_ = file.bytes().substr(*offset);
  }
  return table.text_ != 0 ? std::optional(table) : std::nullopt;
}

uint64_t FunctionTable::StartOf(uint64_t index) const {
  return text_ + At(functions_, index * 8).Read<uint32_t>();
}

Function FunctionTable::FunctionAt(uint64_t index) const {
  Function function = {StartOf(index), StartOf(index + 1)};
  ByteReader fields = At(functions_, At(functions_, index * 8 + 4).Read<uint32_t>());
  fields.Skip(4);
  function.name = At(names_, fields.Read<uint32_t>()).ReadTerminated();
  fields.Skip(8);
  function.frame_sizes = fields.Read<uint32_t>();
  function.files = fields.Read<uint32_t>();
  function.lines = fields.Read<uint32_t>();
  const uint64_t table_count = fields.Read<uint32_t>();
  function.first_file = fields.Read<uint32_t>();
  fields.Skip(has_start_lines_ ? 5 : 1);
  const auto flags = fields.Read<uint8_t>();
  function.is_outermost = (flags & kTopFrame) != 0;
  function.moves_stack = (flags & kWritesStackPointer) != 0;
  fields.Skip(1);
  const auto data_count = fields.Read<uint8_t>();
  function.inlined_calls =
      At(fields.Take(table_count * 4).rest(), kInlineIndexTable * 4).Read<uint32_t>();
  const auto tree = At(fields.rest(), kInlineTreeData * 4).Read<uint32_t>();
  if (data_count > kInlineTreeData && tree != UINT32_MAX) function.call_tree = tree;
  return function;
}

void FunctionTable::ForEach(uint64_t begin, uint64_t end,
                            absl::FunctionRef<void(const Function&)> visit) const {
  uint64_t index = 0;
  for (uint64_t high = count_; index < high;) {
    const uint64_t middle = index + (high - index) / 2;
    if (StartOf(middle + 1) <= begin) {
      index = middle + 1;
    } else {
      high = middle;
    }
  }
  for (; index < count_ && StartOf(index) < std::min(end, StartOf(index + 1)); ++index) {
    visit(FunctionAt(index));
  }
}

FunctionTable::Values FunctionTable::Read(const Function& function, uint32_t table) const {
  Values ranges;
  uint32_t value = -1;
  ByteReader steps = At(values_, table);
  for (uint64_t start = function.start; table != 0 && start < function.end;) {
    const uint32_t zigzag = steps.ReadUnsigned();
    const uint64_t size =
        static_cast<uint32_t>(steps.ReadUnsigned()) * uint64_t{instruction_bytes_};
    if ((zigzag == 0 && !ranges.empty()) || size == 0) break;
    value += (zigzag >> 1) ^ -(zigzag & 1);
    ranges.push_back({start, std::min(start + size, function.end), static_cast<int32_t>(value)});
    start += size;
  }
  return ranges;
}

absl::string_view FunctionTable::FileName(const Function& function, int32_t file) const {
  ByteReader position = At(unit_files_, (uint64_t{function.first_file} + file) * 4);
  const absl::string_view name = At(file_names_, position.Read<uint32_t>()).ReadTerminated();
  return file >= 0 && position.ok() ? name : "";
}

std::optional<InlinedCall> FunctionTable::CallOf(const Function& function,
                                                 int32_t inlined_call) const {
  if (inlined_call < 0 || !function.call_tree) return std::nullopt;
  ByteReader call =
      At(call_trees_, *function.call_tree + inlined_call * uint64_t{has_start_lines_ ? 16U : 20U});
  call.Skip(has_start_lines_ ? 4 : 12);
  const auto name = call.Read<uint32_t>();
  const uint64_t address = function.start + call.Read<uint32_t>();
  // A release that moves the trees must cost the inlined calls, and not invent them.
  if (!call.ok() || address >= function.end || name == 0 || name >= names_.size() ||
      names_[name - 1] != 0) {
    return std::nullopt;
  }
  return InlinedCall{At(names_, name).ReadTerminated(), address};
}

}  // namespace wideprof::go
