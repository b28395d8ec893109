#include "userspace/symbol_index/lines.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/parallel.h"
#include "userspace/dwarf/line_table.h"
#include "userspace/dwarf/scopes.h"

namespace wideprof {
namespace {

using dwarf::kNoScope;
using dwarf::Unit;
using dwarf::UnitScopes;
using ScopeRange = AddressRange<uint32_t>;

// What the first pass learns of all units, and the second reads.
struct Survey {
  bool IsCode(uint64_t address) const {
    return address != 0 && std::ranges::any_of(code, [&](const CodeSegment& segment) {
             return address - segment.address < segment.size;
           });
  }

  absl::Span<const CodeSegment> code;
  std::vector<UnitScopes> scopes;
  absl::flat_hash_map<const Unit*, const UnitScopes*> scopes_of;
  // Several units describe an inline function or folded code. The linker kept the first's.
  absl::flat_hash_map<uint64_t, std::pair<uint32_t, uint32_t>> unit_and_scope_at;
};

// Turns units into pieces, on one thread.
class PieceMaker {
 public:
  PieceMaker(const Survey& survey, IndexWriter& writer) : survey_(survey), writer_(writer) {}

  void Write(uint32_t number, const Unit& unit) {
    const dwarf::LineTable table(unit);
    table_ = &table;
    files_.assign(table.file_count(), kUnset);
    names_of_entries_.clear();
    IndexPiece piece;
    const std::vector<ScopeRange> scopes = AddScopes(number, piece);
    const auto lines = table.ReadRows([&](uint64_t start) {
      const auto owner = survey_.unit_and_scope_at.find(start);
      return owner == survey_.unit_and_scope_at.end() ? survey_.IsCode(start)
                                                      : owner->second.first == number;
    });
    AddRows(lines, scopes, piece);
    writer_.Append(std::move(piece));
  }

 private:
  static constexpr uint32_t kUnset = UINT32_MAX;

  // Returns the innermost scope at each address, by the piece's numbers.
  std::vector<ScopeRange> AddScopes(uint32_t number, IndexPiece& piece) {
    const UnitScopes& unit = survey_.scopes[number];
    std::vector<bool> owns_code(unit.scopes.size());
    for (const auto& [start, end, scope] : unit.ranges) {
      if (unit.scopes[scope].caller == kNoScope &&
          survey_.unit_and_scope_at.at(start) == std::pair(number, scope)) {
        owns_code[scope] = true;
      }
    }
    std::vector<uint32_t> numbers(unit.scopes.size());
    for (size_t i = 0; i < numbers.size(); ++i) {
      const auto& [function, caller, call_file, call_line] = unit.scopes[i];
      if (caller == kNoScope && owns_code[i]) {
        numbers[i] = piece.AddScope(NameOf(function), 0, 0, 0);
      } else if (caller != kNoScope && numbers[caller] != 0) {
        numbers[i] =
            piece.AddScope(NameOf(function), numbers[caller], FileOf(call_file), call_line);
      }
    }
    std::vector<ScopeRange> ranges;
    ranges.reserve(unit.ranges.size());
    for (const auto& [start, end, scope] : unit.ranges) {
      if (numbers[scope] != 0) ranges.push_back({start, end, numbers[scope]});
    }
    std::ranges::stable_sort(ranges, {}, &ScopeRange::start);
    return Flatten(ranges);
  }

  void AddRows(const std::vector<AddressRange<dwarf::Line>>& lines,
               const std::vector<ScopeRange>& scopes, IndexPiece& piece) {
    auto line = lines.begin();
    auto scope = scopes.begin();
    for (uint64_t at = 0; line != lines.end() || scope != scopes.end();) {
      const uint64_t line_start = line == lines.end() ? UINT64_MAX : line->start;
      const uint64_t scope_start = scope == scopes.end() ? UINT64_MAX : scope->start;
      at = std::max(at, std::min(line_start, scope_start));
      const bool has_line = line_start <= at;
      const bool has_scope = scope_start <= at;
      const uint64_t end =
          std::min(has_line ? line->end : line_start, has_scope ? scope->end : scope_start);
      piece.AddRow(at, end, has_line ? FileOf(line->value.file) : 0,
                   has_line ? line->value.number : 0, has_scope ? scope->value : 0);
      if (has_line && line->end == end) ++line;
      if (has_scope && scope->end == end) ++scope;
      at = end;
    }
  }

  uint32_t FileOf(uint32_t file) {
    if (file >= files_.size()) return 0;
    if (files_[file] == kUnset) files_[file] = writer_.InternFile(table_->PathOf(file));
    return files_[file];
  }

  uint32_t NameOf(dwarf::EntryPlace function) {
    const auto [of_entry, is_new_entry] =
        names_of_entries_.try_emplace({function.unit, function.offset});
    if (!is_new_entry) return of_entry->second;
    const auto scopes_of = [&](const Unit* unit) {
      const auto found = survey_.scopes_of.find(unit);
      return found == survey_.scopes_of.end() ? nullptr : found->second;
    };
    std::string scratch;
    const absl::string_view name = dwarf::FunctionName(function, scopes_of, scratch);
    if (!scratch.empty()) return of_entry->second = writer_.Intern(name);
    // The linker merged equal strings, so their address saves hashing them under the lock.
    const auto [of_text, is_new_text] = names_of_texts_.try_emplace(name.data());
    if (is_new_text) of_text->second = writer_.Intern(name);
    return of_entry->second = of_text->second;
  }

  const Survey& survey_;
  IndexWriter& writer_;
  const dwarf::LineTable* table_ = nullptr;
  std::vector<uint32_t> files_;
  absl::flat_hash_map<std::pair<const Unit*, uint64_t>, uint32_t> names_of_entries_;
  absl::flat_hash_map<const void*, uint32_t> names_of_texts_;
};

// So that no thread is left with a large unit at the end.
std::vector<uint32_t> LargestFirst(absl::Span<const Unit* const> units) {
  std::vector<uint32_t> order(units.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](uint32_t i) { return units[i]->entries.size(); });
  return order;
}

}  // namespace

LineIndexer::LineIndexer(const ElfFile& file, const ElfFile* supplement,
                         absl::Span<const ElfFile> split_files)
    : code_(file.Code()), file_(file) {
  if (supplement != nullptr) supplement_.emplace(supplement_file_.emplace(*supplement).sections());
  units_.emplace(file_.sections(), supplement_ ? &*supplement_ : nullptr);
  absl::flat_hash_map<uint64_t, Unit*> split_units;
  for (const ElfFile& split : split_files) {
    split_files_.emplace_back(split).ForEachUnit(
        [&](Unit& unit) { split_units.try_emplace(unit.split_id, &unit); });
  }
  for (const Unit& unit : units_->units()) {
    entry_units_.push_back(&unit);
    const absl::string_view name = unit.Text(unit.root[dwarf::kSplitName]);
    if (name.empty()) continue;
    if (const auto split = split_units.extract(unit.split_id)) {
      split.mapped()->JoinTo(unit);
      entry_units_.back() = split.mapped();
    } else {
      const absl::string_view folder = unit.Text(unit.root[dwarf::kCompileFolder]);
      missing_units_.push_back(
          {unit.split_id, name[0] == '/' ? std::string(name) : absl::StrCat(folder, "/", name)});
    }
  }
}

void LineIndexer::Write(IndexWriter& writer) const {
  // A supplement has no code, but it has the namespaces and classes of functions.
  std::vector<const Unit*> units = entry_units_;
  if (supplement_) {
    for (const Unit& unit : supplement_->units()) units.push_back(&unit);
  }
  const std::vector<uint32_t> order = LargestFirst(units);
  Survey survey = {.code = code_, .scopes = std::vector<UnitScopes>(units.size())};
  ParallelFor(order.size(), [&](size_t i, size_t) {
    survey.scopes[order[i]] = dwarf::ReadScopes(
        *units[order[i]], [&](uint64_t address) { return survey.IsCode(address); });
  });
  for (uint32_t number = 0; number < units.size(); ++number) {
    const UnitScopes& unit = survey.scopes[number];
    if (!unit.parents.empty()) survey.scopes_of[units[number]] = &unit;
    for (const auto& [start, end, scope] : unit.ranges) {
      if (unit.scopes[scope].caller != kNoScope) continue;
      auto& [owner, owning_scope] =
          survey.unit_and_scope_at.try_emplace(start, number, scope).first->second;
      // GCC gives a thunk an empty entry with the addresses of the function that it leads to.
      if (owner == number && owning_scope < scope &&
          unit.scopes[owning_scope + 1].caller == kNoScope) {
        owning_scope = scope;
      }
    }
  }

  std::vector<PieceMaker> makers(UsableCpus(), PieceMaker(survey, writer));
  ParallelFor(
      order.size(),
      [&](size_t i, size_t worker) {
        const uint32_t number = order[i];
        if (number >= entry_units_.size()) return;
        // dwz's partial units name the line table of a unit that has code, for its files.
        const Unit& unit = units_->units()[number];
        if (unit.root[dwarf::kLowPc] || unit.root[dwarf::kRanges] ||
            !survey.scopes[number].ranges.empty()) {
          makers[worker].Write(number, unit);
        }
      },
      makers.size());
}

}  // namespace wideprof
