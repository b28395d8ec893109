#include "userspace/elf/symbols.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "userspace/elf/function_starts.h"
#include "userspace/elf/plt.h"

namespace wideprof {
namespace {

// Longer names are cut, which bounds the work on a string table with no terminators.
constexpr size_t kMaxNameBytes = 64 << 10;

struct Symbol {
  uint64_t start;
  uint64_t end;  // of its section, if it has no size
  const char* name;
  bool sized;
  uint8_t binding;
  uint8_t type;
};

absl::string_view WithoutVersion(const char* name) {
  const absl::string_view whole(name, strnlen(name, kMaxNameBytes));
  // NASM's labels within macros begin with "..@".
  return whole.substr(0, whole.find('@', whole.substr(0, 3) == "..@" ? 3 : 0));
}

// Of several names for one address, the least is the one that programmers write: "malloc" rather
// than "__libc_malloc" or "__GI___libc_malloc".
auto AliasRank(const Symbol& symbol) {
  const absl::string_view name = WithoutVersion(symbol.name);
  return std::tuple(!symbol.sized, symbol.type == STT_OBJECT, symbol.binding == STB_LOCAL,
                    name.find_first_not_of('_'), name.size(), name);
}

void ForEachSection(const ElfFile& file,
                    absl::FunctionRef<void(Elf_Scn*, const GElf_Shdr&)> visit) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr) visit(section, header);
  }
}

// The symbols in executable sections.
std::vector<Symbol> ReadCodeSymbols(const ElfFile& file) {
  absl::flat_hash_map<size_t, uint64_t> code_ends;
  ForEachSection(file, [&](Elf_Scn* section, const GElf_Shdr& header) {
    if ((header.sh_flags & SHF_EXECINSTR) == 0) return;
    code_ends[elf_ndxscn(section)] = header.sh_addr + header.sh_size;
  });
  std::vector<Symbol> symbols;
  ForEachSection(file, [&](Elf_Scn* section, const GElf_Shdr& header) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(data, i, &entry) != nullptr; ++i) {
      const auto code_end = code_ends.find(entry.st_shndx);
      if (code_end == code_ends.end() || entry.st_value >= code_end->second) continue;
      const char* name = elf_strptr(file.elf(), header.sh_link, entry.st_name);
      const uint8_t type = GELF_ST_TYPE(entry.st_info);
      // On arm64, "$x" and "$d" only mark code and data.
      if (name == nullptr || name[0] == '\0' || (name[0] == '$' && type == STT_NOTYPE)) continue;
      const uint64_t room = code_end->second - entry.st_value;
      const bool sized = entry.st_size != 0;
      symbols.push_back({entry.st_value,
                         entry.st_value + (sized ? std::min(entry.st_size, room) : room), name,
                         sized, static_cast<uint8_t>(GELF_ST_BIND(entry.st_info)), type});
    }
  });
  return symbols;
}

// One for each address, in order.
std::vector<Symbol> WithoutAliases(std::vector<Symbol> symbols) {
  std::sort(symbols.begin(), symbols.end(), [](const Symbol& a, const Symbol& b) {
    return a.start != b.start ? a.start < b.start : AliasRank(a) < AliasRank(b);
  });
  const auto same_address = [](const Symbol& a, const Symbol& b) { return a.start == b.start; };
  symbols.erase(std::unique(symbols.begin(), symbols.end(), same_address), symbols.end());
  return symbols;
}

const char* NameAt(const std::vector<AddressRange<const char*>>& ranges, uint64_t address) {
  const auto* range = FindRange(absl::MakeConstSpan(ranges), address);
  return range == nullptr ? nullptr : range->value;
}

}  // namespace

SymbolTable SymbolTable::Read(const ElfFile& file) {
  const std::vector<Symbol> symbols = WithoutAliases(ReadCodeSymbols(file));
  const FunctionStarts starts(file);
  std::vector<Range> nested;
  nested.reserve(symbols.size());
  uint64_t covered_to = 0;
  for (size_t i = 0; i < symbols.size(); ++i) {
    const Symbol& symbol = symbols[i];
    uint64_t end = symbol.end;
    if (!symbol.sized) {
      if (symbol.start < covered_to) continue;  // a label inside a function
      if (i + 1 < symbols.size()) end = std::min(end, symbols[i + 1].start);
      // The next function's symbol may have been stripped.
      end = std::min(end, starts.After(symbol.start).value_or(end));
    }
    covered_to = std::max(covered_to, end);
    nested.push_back({symbol.start, end, symbol.name});
  }
  SymbolTable table;
  table.ranges_ = Flatten(nested);
  table.AddPltStubs(file);
  return table;
}

void SymbolTable::AddPltStubs(const ElfFile& file) {
  absl::flat_hash_map<uint64_t, PltStub> stub_of_slot;
  for (const PltStub& stub : FindPltStubs(file)) stub_of_slot[stub.slot] = stub;
  ForEachSection(file, [&](Elf_Scn* section, const GElf_Shdr& header) {
    if (header.sh_type != SHT_RELA || stub_of_slot.empty()) return;
    Elf_Data* relocations = elf_getdata(section, nullptr);
    Elf_Scn* symbol_section = elf_getscn(file.elf(), header.sh_link);
    GElf_Shdr symbol_header{};
    gelf_getshdr(symbol_section, &symbol_header);
    Elf_Data* symbols = elf_getdata(symbol_section, nullptr);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation) != nullptr; ++i) {
      const auto stub = stub_of_slot.extract(relocation.r_offset);
      if (stub.empty()) continue;
      const char* target = nullptr;
      if (GElf_Sym symbol; GELF_R_SYM(relocation.r_info) == STN_UNDEF) {
        // An indirect function of this binary, whose symbol is at its resolver.
        target = NameAt(ranges_, relocation.r_addend);
      } else if (gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol) != nullptr) {
        target = elf_strptr(file.elf(), symbol_header.sh_link, symbol.st_name);
      }
      if (target == nullptr || target[0] == '\0') continue;
      stub_names_.push_back(absl::StrCat(WithoutVersion(target), "@plt"));
      const PltStub& found = stub.mapped();
      stubs_.push_back({found.address, found.address + found.size, stub_names_.back().c_str()});
    }
  });
  std::sort(stubs_.begin(), stubs_.end(),
            [](const Range& a, const Range& b) { return a.start < b.start; });
}

absl::string_view SymbolTable::Find(uint64_t address) const {
  if (const char* name = NameAt(stubs_, address)) return name;
  if (const char* name = NameAt(ranges_, address)) return WithoutVersion(name);
  return {};
}

void SymbolTable::ForEach(Visit visit) const {
  for (const auto& [start, end, name] : ranges_) visit(start, end, WithoutVersion(name));
  for (const auto& [start, end, name] : stubs_) visit(start, end, name);
}

void ForEachFunctionName(const ElfFile& file, SymbolTable::Visit visit) {
  for (const Symbol& symbol : ReadCodeSymbols(file)) {
    visit(symbol.start, symbol.end, WithoutVersion(symbol.name));
  }
}

}  // namespace wideprof
