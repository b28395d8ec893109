#include "userspace/elf/function_starts.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"

namespace wideprof {
namespace {

// Version 1 and the encodings that all linkers write: the table holds pairs of 32-bit distances
// from the header, to a function and to its unwind rules.
constexpr char kUsualHeader[] = "\x01\x1b\x03\x3b";
constexpr size_t kCountAt = 8;
constexpr size_t kEntriesAt = 12;
constexpr size_t kEntryBytes = 8;

int32_t Int32At(const char* bytes) {
  int32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

}  // namespace

FunctionStarts::FunctionStarts(const ElfFile& file) : file_(file) {
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_GNU_EH_FRAME) continue;
    const absl::string_view table = file.bytes().substr(segment.offset, segment.file_size);
    if (table.size() < kEntriesAt || !absl::StartsWith(table, kUsualHeader)) continue;
    const uint32_t count = Int32At(table.data() + kCountAt);
    base_ = segment.address;
    entries_ = table.data() + kEntriesAt;
    count_ = std::min<size_t>(count, (table.size() - kEntriesAt) / kEntryBytes);
  }
}

uint64_t FunctionStarts::StartOf(size_t index) const {
  return base_ + Int32At(entries_ + index * kEntryBytes);
}

// By hand, because a corrupt table need not be sorted or aligned.
size_t FunctionStarts::CountUpTo(uint64_t address) const {
  size_t low = 0;
  for (size_t high = count_; low < high;) {
    const size_t middle = low + (high - low) / 2;
    if (StartOf(middle) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

void FunctionStarts::ForEach(absl::FunctionRef<void(uint64_t, uint64_t)> visit) const {
  for (size_t i = 0; i < count_; ++i) {
    // An FDE opens with its length and its CIE; then, in the usual encoding, come the 32-bit
    // distance to its function and that function's size.
    const uint64_t extent = base_ + Int32At(entries_ + i * kEntryBytes + 4) + 8;
    const std::optional<uint64_t> offset = file_.OffsetOfAddress(extent);
    if (!offset || *offset + 8 > file_.bytes().size()) continue;
    const char* fields = file_.bytes().data() + *offset;
    const uint64_t start = StartOf(i);
    const uint32_t size = Int32At(fields + 4);
    if (extent + Int32At(fields) == start) visit(start, start + size);
  }
}

std::optional<uint64_t> FunctionStarts::After(uint64_t address) const {
  const size_t count = CountUpTo(address);
  return count == count_ ? std::nullopt : std::optional(StartOf(count));
}

}  // namespace wideprof
