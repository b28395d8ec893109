#include "userspace/symbol_index/functions.h"

#include <lzma.h>

#include <algorithm>

#include "userspace/dwarf/sections.h"
#include "userspace/elf/function_starts.h"
#include "userspace/elf/symbols.h"
#include "userspace/go/function_table.h"

namespace wideprof {
namespace {

using Range = AddressRange<uint32_t>;

// An ELF file that holds only a symbol table, packed with xz.
absl::StatusOr<ElfFile> ReadMiniDebugInfo(const ElfFile& file) {
  constexpr size_t kMaxBytes = 256 << 20;
  const absl::string_view packed = file.BytesOfSection(".gnu_debugdata");
  std::string image;
  lzma_ret result = packed.empty() ? LZMA_DATA_ERROR : LZMA_BUF_ERROR;
  for (size_t room = packed.size() * 16; result == LZMA_BUF_ERROR && room <= kMaxBytes; room *= 2) {
    image.resize(room);
    uint64_t memory_limit = kMaxBytes;
    size_t read = 0;
    size_t written = 0;
    result = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(packed.data()), &read,
        packed.size(), reinterpret_cast<uint8_t*>(image.data()), &written, room);
    image.resize(written);
  }
  return ElfFile::FromMemory(image);
}

// Takes sources one after another, each only where the earlier ones know nothing.
class Layers {
 public:
  explicit Layers(IndexWriter& writer) : writer_(writer) {}

  void AddSymbols(const ElfFile& file) {
    SymbolTable::Read(file).ForEach(
        [&](uint64_t start, uint64_t end, absl::string_view name) { Add(start, end, name); });
    EndLayer();
  }

  void AddUnnamed(const ElfFile& file) {
    FunctionStarts(file).ForEach([&](uint64_t start, uint64_t end) { Add(start, end, ""); });
    EndLayer();
  }

  const std::vector<Range>& ranges() const { return ranges_; }

 private:
  void Add(uint64_t start, uint64_t end, absl::string_view name) {
    if (start >= end || FindRange(absl::MakeConstSpan(ranges_), start) != nullptr) return;
    added_.push_back({start, end, writer_.Intern(name)});
  }

  void EndLayer() {
    if (added_.empty()) return;
    ranges_.insert(ranges_.end(), added_.begin(), added_.end());
    added_.clear();
    std::ranges::stable_sort(ranges_, {}, &Range::start);
    ranges_ = Flatten(ranges_);
  }

  IndexWriter& writer_;
  std::vector<Range> ranges_;
  std::vector<Range> added_;
};

}  // namespace

std::vector<index_format::Function> IndexFunctions(absl::Span<const ElfFile> files,
                                                   IndexWriter& writer) {
  Layers layers(writer);
  for (const ElfFile& file : files) {
    layers.AddSymbols(file);
    if (const absl::StatusOr<ElfFile> mini = ReadMiniDebugInfo(file); mini.ok()) {
      layers.AddSymbols(*mini);
    }
  }
  for (const ElfFile& file : files) layers.AddUnnamed(file);
  std::vector<index_format::Function> functions;
  functions.reserve(layers.ranges().size());
  for (const auto& [start, end, name] : layers.ranges()) {
    const uint32_t size = std::min<uint64_t>(end - start, UINT32_MAX);
    functions.push_back({start, size, name});
  }
  return functions;
}

std::vector<index_format::Function> IndexAliases(const ElfFile& file, IndexWriter& writer) {
  std::vector<index_format::Function> aliases;
  ForEachFunctionName(file, [&](uint64_t start, uint64_t, absl::string_view name) {
    aliases.push_back({.start = start, .name = writer.Intern(name)});
  });
  return aliases;
}

SymbolQuality QualityOf(const ElfFile& file) {
  if (dwarf::HasLines(file) || go::FunctionTable::Find(file)) return SymbolQuality::kLines;
  if (!file.BytesOfSection(".symtab").empty() || !file.BytesOfSection(".gnu_debugdata").empty()) {
    return SymbolQuality::kFunctions;
  }
  return SymbolQuality::kExported;
}

}  // namespace wideprof
