#include "userspace/dwarf/line_table.h"

#include <dwarf.h>

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"

namespace wideprof::dwarf {
namespace {

using Row = AddressRange<Line>;

// Gathers the rows of each sequence, and puts the sequences in order.
class RowCollector {
 public:
  explicit RowCollector(absl::FunctionRef<bool(uint64_t)> keep) : keep_(keep) {}

  // A row ends the one before it. Of several at one address, the last holds.
  void Add(uint64_t address, Line line) {
    if (rows_.size() > first_ && address <= rows_.back().start) {
      if (address == rows_.back().start) rows_.back().value = line;
      return;
    }
    if (rows_.size() > first_) rows_.back().end = address;
    rows_.push_back({address, address, line});
  }

  void EndSequence(uint64_t address) {
    Add(address, {});
    rows_.pop_back();
    if (rows_.size() > first_ && keep_(rows_[first_].start)) {
      sequences_.push_back({rows_[first_].start, rows_.back().end, {first_, rows_.size()}});
      first_ = rows_.size();
    }
    rows_.resize(first_);
  }

  // A sequence that overlaps an earlier one describes code that the linker folded into that.
  std::vector<Row> Finish() && {
    rows_.resize(first_);
    const auto overlap = [](const auto& a, const auto& b) { return b.start < a.end; };
    if (std::ranges::adjacent_find(sequences_, overlap) == sequences_.end()) {
      return std::move(rows_);
    }
    std::ranges::stable_sort(sequences_, {}, &Sequence::start);
    std::vector<Row> sorted;
    sorted.reserve(rows_.size());
    for (const auto& [start, end, span] : sequences_) {
      if (!sorted.empty() && start < sorted.back().end) continue;
      sorted.insert(sorted.end(), rows_.begin() + span.first, rows_.begin() + span.second);
    }
    return sorted;
  }

 private:
  using Sequence = AddressRange<std::pair<size_t, size_t>>;

  const absl::FunctionRef<bool(uint64_t)> keep_;
  std::vector<Row> rows_;
  size_t first_ = 0;  // of the open sequence
  std::vector<Sequence> sequences_;
};

}  // namespace

LineTable::LineTable(const Unit& unit) : unit_(unit), encoding_(unit.encoding) {
  if (!unit.root[kLineTable]) return;
  ByteReader section = ByteReader(unit.list->sections().line).From(unit.root[kLineTable].number);
  ByteReader table = TakeContribution(section, encoding_);
  encoding_.version = table.Read<uint16_t>();
  if (encoding_.version >= 5) table.Skip(2);  // the sizes of addresses and segments
  ByteReader header = table.Take(table.ReadSized(encoding_.offset_size));
  instruction_size_ = header.Read<uint8_t>();
  header.Skip(encoding_.version >= 4 ? 2 : 1);  // operations per instruction; default_is_stmt
  line_base_ = header.Read<int8_t>();
  line_range_ = header.Read<uint8_t>();
  operand_counts_ = header.Take(header.Read<uint8_t>() - 1).rest();
  folders_ = encoding_.version >= 5 ? ReadFiles(header) : ReadOldFiles(header, true);
  files_ = encoding_.version >= 5 ? ReadFiles(header) : ReadOldFiles(header, false);
  if (header.ok() && line_range_ != 0 && encoding_.version >= 2 && encoding_.version <= 5) {
    program_ = table;
  }
}

std::vector<LineTable::File> LineTable::ReadOldFiles(ByteReader& header, bool are_folders) const {
  // These count from 1, and folder 0 is the unit's.
  std::vector<File> files = {{are_folders ? unit_.Text(unit_.root[kCompileFolder]) : ""}};
  for (absl::string_view name; !(name = header.ReadTerminated()).empty();) {
    files.push_back({name});
    if (are_folders) continue;
    files.back().folder = header.ReadUnsigned();
    header.ReadUnsigned();  // its time
    header.ReadUnsigned();  // its size
  }
  return files;
}

std::vector<LineTable::File> LineTable::ReadFiles(ByteReader& header) const {
  absl::InlinedVector<std::pair<uint64_t, uint64_t>, 4> columns(header.Read<uint8_t>());
  for (auto& [content, form] : columns) {
    content = header.ReadUnsigned();
    form = header.ReadUnsigned();
  }
  const uint64_t count = header.ReadUnsigned();
  std::vector<File> files(std::min<uint64_t>(count, header.size()));
  for (File& file : files) {
    for (const auto& [content, form] : columns) {
      if (content == DW_LNCT_path && form == DW_FORM_string) {
        file.name = header.ReadTerminated();
        continue;
      }
      const Value value = ReadValue(header, form, encoding_);
      if (content == DW_LNCT_path) file.name = unit_.Text(value);
      if (content == DW_LNCT_directory_index) file.folder = value.number;
    }
  }
  return files;
}

std::vector<Row> LineTable::ReadRows(absl::FunctionRef<bool(uint64_t)> keep) const {
  constexpr Line kFirstLine = {.file = 1, .number = 1};
  RowCollector rows(keep);
  uint64_t address = 0;
  Line line = kFirstLine;
  const unsigned first_special = operand_counts_.size() + 1;
  for (ByteReader program = program_; !program.empty();) {
    const auto opcode = program.Read<uint8_t>();
    if (opcode >= first_special) {
      const uint8_t special = opcode - first_special;
      address += special / line_range_ * instruction_size_;
      line.number += line_base_ + special % line_range_;
      rows.Add(address, line);
      continue;
    }
    switch (opcode) {
      case 0: {
        ByteReader extended = program.Take(program.ReadUnsigned());
        const auto operation = extended.Read<uint8_t>();
        if (operation == DW_LNE_set_address) address = extended.ReadSized(extended.size());
        if (operation != DW_LNE_end_sequence) break;
        rows.EndSequence(std::exchange(address, 0));
        line = kFirstLine;
        break;
      }
      case DW_LNS_copy:
        rows.Add(address, line);
        break;
      case DW_LNS_advance_pc:
        address += program.ReadUnsigned() * instruction_size_;
        break;
      case DW_LNS_advance_line:
        line.number += program.ReadSigned();
        break;
      case DW_LNS_set_file:
        line.file = program.ReadUnsigned();
        break;
      case DW_LNS_const_add_pc:
        address += (255 - first_special) / line_range_ * instruction_size_;
        break;
      case DW_LNS_fixed_advance_pc:
        address += program.Read<uint16_t>();
        break;
      default:
        for (uint8_t left = operand_counts_[opcode - 1]; left > 0; --left) program.ReadUnsigned();
    }
  }
  return std::move(rows).Finish();
}

std::string LineTable::PathOf(uint32_t file) const {
  if (file >= files_.size() || files_[file].name.empty()) return "";
  const auto [name, folder] = files_[file];
  std::string path(name);
  const auto put_in = [&](absl::string_view outer) {
    if (path[0] != '/' && !outer.empty()) path = absl::StrCat(outer, "/", path);
  };
  if (folder != 0 && folder < folders_.size()) put_in(folders_[folder].name);
  put_in(folders_.empty() ? "" : folders_[0].name);
  return WithoutDotSteps(path);
}

}  // namespace wideprof::dwarf
