// Writes an index (format.h), piece by piece.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "userspace/base/status.h"
#include "userspace/profile/code_segment.h"
#include "userspace/symbol_index/format.h"

namespace wideprof {

class IndexPiece {
 public:
  // All scopes come before the first row. Returns the number that rows and other scopes know it by.
  uint32_t AddScope(uint32_t name, uint32_t caller, uint32_t call_file, uint32_t call_line);
  // In order of address.
  void AddRow(uint64_t start, uint64_t end, uint32_t file, uint32_t line, uint32_t scope);

 private:
  friend class IndexWriter;
  struct Row {
    uint64_t start = 0, end = 0;
    uint32_t file = 0, line = 0, scope = 0;
  };
  void WritePending();

  std::string bytes_ = std::string(1, 0);
  std::vector<index_format::Block> blocks_;
  Row pending_;  // grows while the next rows say the same
  Row written_;
  int rows_in_block_ = 0;
};

// Several threads may call all but Finish at once.
class IndexWriter {
 public:
  explicit IndexWriter(int fd);

  uint32_t Intern(absl::string_view text);
  uint32_t InternFile(absl::string_view path);
  void Append(IndexPiece piece);

  bool has_lines() const { return !blocks_.empty() && !files_.empty(); }

  absl::Status Finish(absl::Span<const CodeSegment> code,
                      absl::Span<const index_format::Function> functions,
                      absl::Span<const index_format::Function> aliases, SymbolQuality quality);

 private:
  // Lets a set of positions in `strings` be searched by text.
  struct ByText {
    using is_transparent = void;
    absl::string_view TextOf(uint32_t position) const { return strings->c_str() + position; }
    static absl::string_view TextOf(absl::string_view text) { return text; }
    size_t operator()(auto key) const { return absl::Hash<absl::string_view>()(TextOf(key)); }
    bool operator()(auto a, auto b) const { return TextOf(a) == TextOf(b); }
    const std::string* strings;
  };

  void Write(absl::string_view bytes);
  template <typename Elements>
  index_format::Table WriteTable(const Elements& elements);

  std::mutex strings_lock_;
  std::string strings_ = std::string(1, 0);
  absl::flat_hash_set<uint32_t, ByText, ByText> known_;
  absl::flat_hash_set<uint32_t> files_;

  std::mutex output_lock_;
  const int fd_;
  std::string buffer_;
  uint64_t position_ = 0;
  absl::Status status_;
  std::vector<index_format::Block> blocks_;
};

}  // namespace wideprof
