#include "userspace/dwarf/scopes.h"

#include <dwarf.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace wideprof::dwarf {
namespace {

constexpr int kMaxOrigins = 8;  // a concrete entry, an abstract one, a declaration: three is usual
constexpr int kMaxQualifiers = 32;

bool Qualifies(uint16_t tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

class ScopeReader {
 public:
  ScopeReader(const Unit& unit, absl::FunctionRef<bool(uint64_t)> is_code)
      : unit_(unit), is_code_(is_code) {}

  UnitScopes Read() && {
    const Abbreviations& abbreviations = *unit_.abbreviations;
    for (ByteReader bytes = unit_.entries; !bytes.empty();) {
      const uint64_t offset = bytes.address();
      const uint64_t code = bytes.ReadUnsigned();
      if (code == 0) {
        if (open_.size() > 1) open_.pop_back();
        continue;
      }
      const Abbreviation* kind = abbreviations.Find(code);
      if (kind == nullptr) break;
      const bool is_function = kind->tag == DW_TAG_subprogram;
      uint32_t scope = is_function ? kNoScope : open_.back().scope;
      if ((is_function || (kind->tag == DW_TAG_inlined_subroutine && scope != kNoScope)) &&
          (kind->Has(kLowPc) || kind->Has(kRanges))) {
        scope = AddScope(offset, abbreviations.Read(*kind, bytes), scope);
      } else {
        abbreviations.Skip(*kind, bytes);
      }
      const bool needs_parents = is_function && kind->Has(kName) && !kind->Has(kLinkageName);
      if (!kind->has_children && !needs_parents) continue;
      open_.push_back({offset, scope, Qualifies(kind->tag)});
      if (needs_parents) NoteParents();
      if (!kind->has_children) open_.pop_back();
    }
    std::sort(result_.parents.begin(), result_.parents.end());
    return std::move(result_);
  }

 private:
  struct Open {
    uint64_t offset = 0;
    uint32_t scope = kNoScope;
    bool qualifies = false;
    bool is_noted = false;
  };

  uint32_t AddScope(uint64_t offset, const Entry& entry, uint32_t caller) {
    const uint32_t scope = result_.scopes.size();
    const size_t ranges_before = result_.ranges.size();
    unit_.ForEachRange(entry, [&](uint64_t start, uint64_t end) {
      if (start < end && is_code_(start)) result_.ranges.push_back({start, end, scope});
    });
    if (caller == kNoScope && result_.ranges.size() == ranges_before) return kNoScope;
    result_.scopes.push_back(
        {caller == kNoScope ? EntryPlace{&unit_, offset} : unit_.Target(entry[kOrigin]), caller,
         static_cast<uint32_t>(entry[kCallFile].number),
         static_cast<uint32_t>(entry[kCallLine].number)});
    return scope;
  }

  void NoteParents() {
    Open* child = &open_.back();
    for (size_t i = open_.size() - 1; i-- > 0 && !child->is_noted;) {
      if (!open_[i].qualifies) continue;
      result_.parents.emplace_back(child->offset, open_[i].offset);
      child->is_noted = true;
      child = &open_[i];
    }
  }

  const Unit& unit_;
  const absl::FunctionRef<bool(uint64_t)> is_code_;
  std::vector<Open> open_{1};
  UnitScopes result_;
};

struct Declaration {
  EntryPlace place;  // of the entry that has the name
  uint16_t tag = 0;
  absl::string_view name;
  absl::string_view mangled;
};

Declaration FindDeclaration(EntryPlace place, bool stop_at_mangled) {
  Declaration found;
  Entry entry;
  for (int hop = 0; hop < kMaxOrigins && place.unit != nullptr; ++hop) {
    const Unit& unit = *place.unit;
    found.tag = unit.ReadEntry(place.offset, entry);
    if (found.tag == 0) break;
    if (stop_at_mangled) found.mangled = unit.Text(entry[kLinkageName]);
    if (!found.mangled.empty()) break;
    if (entry[kName] || found.name.empty()) {
      found.name = unit.Text(entry[kName]);
      found.place = place;
    }
    place = unit.Target(entry[kOrigin]);
  }
  return found;
}

EntryPlace ParentOf(EntryPlace child, const UnitScopes* scopes) {
  if (scopes == nullptr) return {};
  const auto found = std::lower_bound(scopes->parents.begin(), scopes->parents.end(),
                                      std::pair<uint64_t, uint64_t>(child.offset, 0));
  if (found == scopes->parents.end() || found->first != child.offset) return {};
  return {child.unit, found->second};
}

}  // namespace

UnitScopes ReadScopes(const Unit& unit, absl::FunctionRef<bool(uint64_t)> is_code) {
  return ScopeReader(unit, is_code).Read();
}

absl::string_view FunctionName(EntryPlace function,
                               absl::FunctionRef<const UnitScopes*(const Unit*)> scopes_of,
                               std::string& scratch) {
  Declaration declaration = FindDeclaration(function, /*stop_at_mangled=*/true);
  if (!declaration.mangled.empty() || declaration.name.empty()) return declaration.mangled;
  absl::string_view name = declaration.name;
  for (int depth = 0; depth < kMaxQualifiers; ++depth) {
    const EntryPlace parent = ParentOf(declaration.place, scopes_of(declaration.place.unit));
    if (parent.unit == nullptr) break;
    const bool is_call_operator = declaration.name.substr(0, 10) == "operator()";
    declaration = FindDeclaration(parent, /*stop_at_mangled=*/false);
    const absl::string_view unnamed = declaration.tag == DW_TAG_namespace ? "(anonymous namespace)"
                                      : is_call_operator                  ? "{lambda}"
                                                                          : "{unnamed}";
    name = scratch =
        absl::StrCat(declaration.name.empty() ? unnamed : declaration.name, "::", name);
  }
  return name;
}

}  // namespace wideprof::dwarf
