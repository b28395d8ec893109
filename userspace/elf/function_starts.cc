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

}  // namespace

FunctionStarts::FunctionStarts(const ElfFile& file) {
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_GNU_EH_FRAME) continue;
    const absl::string_view table = file.bytes().substr(segment.offset, segment.file_size);
    if (table.size() < kEntriesAt || !absl::StartsWith(table, kUsualHeader)) continue;
    uint32_t count = 0;
    std::memcpy(&count, table.data() + kCountAt, sizeof count);
    base_ = segment.address;
    entries_ = table.data() + kEntriesAt;
    count_ = std::min<size_t>(count, (table.size() - kEntriesAt) / kEntryBytes);
  }
}

uint64_t FunctionStarts::StartOf(size_t index) const {
  int32_t distance = 0;
  std::memcpy(&distance, entries_ + index * kEntryBytes, sizeof distance);
  return base_ + distance;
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

std::optional<uint64_t> FunctionStarts::AtOrBefore(uint64_t address) const {
  const size_t count = CountUpTo(address);
  return count == 0 ? std::nullopt : std::optional(StartOf(count - 1));
}

std::optional<uint64_t> FunctionStarts::After(uint64_t address) const {
  const size_t count = CountUpTo(address);
  return count == count_ ? std::nullopt : std::optional(StartOf(count));
}

}  // namespace wideprof
