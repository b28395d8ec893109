#include "userspace/symbol_index/writer.h"

#include <algorithm>

#include "userspace/base/byte_writer.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

constexpr int kMaxRowsInBlock = 32;
constexpr size_t kMaxTextBytes = 64 << 10;
constexpr size_t kBufferBytes = 256 << 10;

}  // namespace

uint32_t IndexPiece::AddScope(uint32_t name, uint32_t caller, uint32_t call_file,
                              uint32_t call_line) {
  const uint32_t scope = bytes_.size();
  AppendUnsigned(bytes_, name);
  AppendUnsigned(bytes_, caller == 0 ? 0 : scope - caller);
  if (caller != 0) {
    AppendUnsigned(bytes_, call_file);
    AppendUnsigned(bytes_, call_line);
  }
  return scope;
}

void IndexPiece::AddRow(uint64_t start, uint64_t end, uint32_t file, uint32_t line,
                        uint32_t scope) {
  if (start == pending_.end && file == pending_.file && line == pending_.line &&
      scope == pending_.scope) {
    pending_.end = end;
    return;
  }
  WritePending();
  pending_ = {start, end, file, line, scope};
}

void IndexPiece::WritePending() {
  const Row& row = pending_;
  if (row.start == row.end) return;
  if (blocks_.empty() || row.start != written_.end || rows_in_block_ == kMaxRowsInBlock) {
    bytes_.push_back(0);
    blocks_.push_back({row.start, bytes_.size()});
    AppendUnsigned(bytes_, bytes_.size());
    written_ = {};
    rows_in_block_ = 0;
  }
  const bool new_file = row.file != written_.file;
  const bool new_scope = row.scope != written_.scope;
  AppendUnsigned(bytes_, (row.end - row.start) << 2 | (new_file ? index_format::kNewFile : 0) |
                             (new_scope ? index_format::kNewScope : 0));
  AppendSigned(bytes_, int64_t{row.line} - written_.line);
  if (new_file) AppendUnsigned(bytes_, row.file);
  if (new_scope) AppendSigned(bytes_, int64_t{row.scope} - written_.scope);
  written_ = row;
  ++rows_in_block_;
}

IndexWriter::IndexWriter(int fd) : known_(0, ByText{&strings_}, ByText{&strings_}), fd_(fd) {}

uint32_t IndexWriter::Intern(absl::string_view text) {
  text = text.substr(0, kMaxTextBytes);
  const std::lock_guard lock(strings_lock_);
  if (text.empty() || strings_.size() + text.size() >= UINT32_MAX) return 0;
  return *known_.lazy_emplace(text, [&](const auto& construct) {
    construct(static_cast<uint32_t>(strings_.size()));
    strings_.append(text.data(), text.size()).push_back(0);
  });
}

uint32_t IndexWriter::InternFile(absl::string_view path) {
  const uint32_t file = Intern(path);
  const std::lock_guard lock(strings_lock_);
  if (file != 0) files_.insert(file);
  return file;
}

void IndexWriter::Append(IndexPiece piece) {
  piece.WritePending();
  if (piece.blocks_.empty()) return;
  piece.bytes_.push_back(0);
  const std::lock_guard lock(output_lock_);
  for (const auto [start, position] : piece.blocks_) {
    blocks_.push_back({start, position_ + position});
  }
  Write(piece.bytes_);
}

void IndexWriter::Write(absl::string_view bytes) {
  position_ += bytes.size();
  if (buffer_.size() + bytes.size() < kBufferBytes) {
    buffer_.append(bytes.data(), bytes.size());
    return;
  }
  status_.Update(WriteAll(fd_, buffer_));
  status_.Update(WriteAll(fd_, bytes));
  buffer_.clear();
}

template <typename Elements>
index_format::Table IndexWriter::WriteTable(const Elements& elements) {
  Write({"\0\0\0\0\0\0\0", -position_ % 8});
  const index_format::Table table = {position_, elements.size() * sizeof elements[0]};
  Write({reinterpret_cast<const char*>(elements.data()), table.bytes});
  return table;
}

absl::Status IndexWriter::Finish(absl::Span<const CodeSegment> code,
                                 absl::Span<const index_format::Function> functions,
                                 absl::Span<const index_format::Function> aliases,
                                 SymbolQuality quality) {
  std::ranges::sort(blocks_, {}, &index_format::Block::start);
  const index_format::Trailer trailer = {
      .code = WriteTable(code),
      .functions = WriteTable(functions),
      .aliases = WriteTable(aliases),
      .blocks = WriteTable(blocks_),
      .files = WriteTable(std::vector(files_.begin(), files_.end())),
      .strings = WriteTable(strings_),
      .quality = static_cast<uint64_t>(quality),
  };
  WriteTable(absl::MakeConstSpan(&trailer, 1));
  status_.Update(WriteAll(fd_, buffer_));
  return status_;
}

}  // namespace wideprof
