#include "userspace/symbol_index/symbol_index.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/byte_reader.h"

namespace wideprof {
namespace {

constexpr size_t kMaxInlinedCalls = 127;  // with their function, what a dump's frame can hold

template <typename T>
bool ReadTable(absl::string_view bytes, index_format::Table table, absl::Span<const T>& into) {
  const ByteReader part = ByteReader(bytes).From(table.position).Take(table.bytes);
  if (!part.ok() || table.position % alignof(T) != 0) return false;
  into = {reinterpret_cast<const T*>(part.rest().data()), part.size() / sizeof(T)};
  return true;
}

template <typename T>
const T* LastFrom(absl::Span<const T> sorted, uint64_t address) {
  const auto after = std::ranges::upper_bound(sorted, address, {}, &T::start);
  return after == sorted.begin() ? nullptr : after - 1;
}

}  // namespace

std::optional<SymbolIndex> SymbolIndex::Open(absl::string_view bytes) {
  index_format::Trailer trailer;
  if (bytes.size() < sizeof trailer) return std::nullopt;
  std::memcpy(&trailer, bytes.data() + bytes.size() - sizeof trailer, sizeof trailer);
  SymbolIndex index;
  index.bytes_ = bytes;
  index.quality_ = static_cast<SymbolQuality>(trailer.quality);
  const bool is_valid = trailer.version == index_format::kIndexVersion &&
                        index.quality_ <= SymbolQuality::kLines &&
                        ReadTable(bytes, trailer.code, index.code_) &&
                        ReadTable(bytes, trailer.functions, index.functions_) &&
                        ReadTable(bytes, trailer.aliases, index.aliases_) &&
                        ReadTable(bytes, trailer.blocks, index.blocks_) &&
                        ReadTable(bytes, trailer.files, index.files_) &&
                        ReadTable(bytes, trailer.strings, index.strings_);
  return is_valid ? std::optional(index) : std::nullopt;
}

absl::string_view SymbolIndex::Text(uint32_t name) const {
  return ByteReader(absl::string_view(strings_.data(), strings_.size()))
      .From(name)
      .ReadTerminated();
}

std::optional<uint64_t> SymbolIndex::AddressOfOffset(uint64_t offset) const {
  for (const CodeSegment& segment : code_) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
}

void SymbolIndex::FindLines(uint64_t address, std::vector<Location>& locations) const {
  const index_format::Block* block = LastFrom(blocks_, address);
  if (block == nullptr) return;
  ByteReader rows = ByteReader(bytes_).From(block->position);
  const ByteReader piece = ByteReader(bytes_).From(block->position - rows.ReadUnsigned());
  Location location;
  uint32_t scope = 0;
  for (uint64_t end = block->start; end <= address;) {
    const uint64_t head = rows.ReadUnsigned();
    if (head == 0) return;
    end += head >> 2;
    location.line += rows.ReadSigned();
    if ((head & index_format::kNewFile) != 0) location.file = rows.ReadUnsigned();
    if ((head & index_format::kNewScope) != 0) scope += rows.ReadSigned();
  }
  while (scope != 0) {
    ByteReader fields = piece.From(piece.address() + scope);
    location.function = fields.ReadUnsigned();
    const uint64_t to_caller = fields.ReadUnsigned();
    if (to_caller == 0 || to_caller >= scope) break;
    // A call whose name is in a missing file counts as its caller's line.
    if (location.function != 0 && locations.size() < kMaxInlinedCalls)
      locations.push_back(location);
    location.function = 0;
    location.file = fields.ReadUnsigned();
    location.line = fields.ReadUnsigned();
    scope -= to_caller;
  }
  locations.push_back(location);
}

std::optional<uint64_t> SymbolIndex::Find(uint64_t address,
                                          std::vector<Location>& locations) const {
  locations.clear();
  FindLines(address, locations);
  const index_format::Function* function = LastFrom(functions_, address);
  if (function != nullptr && address - function->start >= function->size) function = nullptr;
  // The symbol's name comes first, so that a function has one name with or without DWARF.
  if (function != nullptr && function->name != 0) {
    if (locations.empty()) locations.emplace_back();
    locations.back().function = function->name;
  }
  if (!locations.empty() && locations.back().function == 0) locations.clear();
  return function == nullptr ? std::nullopt : std::optional(function->start);
}

}  // namespace wideprof
