// Looks addresses up in an index (format.h), which may be corrupt: it then gives less.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "userspace/profile/code_segment.h"
#include "userspace/symbol_index/format.h"

namespace wideprof {

class SymbolIndex {
 public:
  // Names are numbers for Text. 0 is the empty one.
  struct Location {
    uint32_t function = 0;  // as the linker spells it
    uint32_t file = 0;
    uint32_t line = 0;
  };

  // Points into `bytes`, which are aligned to 8. Empty if they are no index of this version.
  static std::optional<SymbolIndex> Open(absl::string_view bytes);

  SymbolQuality quality() const { return quality_; }
  absl::Span<const uint32_t> source_files() const { return files_; }
  absl::Span<const index_format::Function> aliases() const { return aliases_; }
  absl::string_view Text(uint32_t name) const;

  std::optional<uint64_t> AddressOfOffset(uint64_t offset) const;

  // Replaces `locations` with the function at `address` and the calls inlined there, innermost
  // first; with none if the function has no name. Returns the function's start, if it is known.
  std::optional<uint64_t> Find(uint64_t address, std::vector<Location>& locations) const;

 private:
  SymbolIndex() = default;
  void FindLines(uint64_t address, std::vector<Location>& locations) const;

  absl::string_view bytes_;
  absl::Span<const CodeSegment> code_;
  absl::Span<const index_format::Function> functions_;
  absl::Span<const index_format::Function> aliases_;
  absl::Span<const index_format::Block> blocks_;
  absl::Span<const uint32_t> files_;
  absl::Span<const char> strings_;
  SymbolQuality quality_ = SymbolQuality::kNone;
};

}  // namespace wideprof
