#include "userspace/unwind/chunk_builder.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "absl/container/flat_hash_map.h"
#include "bpf/tables.h"
#include "userspace/unwind/go_rules.h"

namespace wideprof {
namespace {

constexpr uint64_t kChunkBytes = 1 << WP_CHUNK_BITS;

template <typename Segment>
bool HasCodeIn(const Segment& segment, uint64_t chunk_offset) {
  return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
         segment.offset < chunk_offset + kChunkBytes &&
         segment.offset + segment.file_size > chunk_offset;
}

}  // namespace

std::string PackChunk(const std::vector<RuleSpan>& spans) {
  std::vector<wp_row> rows;
  std::vector<wp_rule> rules;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint16_t> rule_numbers;
  const auto add_row = [&](uint64_t offset, const wp_rule& rule) {
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(rule);
    const auto [number, is_new] = rule_numbers.try_emplace({words[0], words[1]}, rules.size());
    if (is_new) rules.push_back(rule);
    if (rows.empty() || rows.back().rule != number->second) {
      rows.push_back({static_cast<uint16_t>(offset), number->second});
    }
  };
  uint64_t next = 0;
  for (const RuleSpan& span : spans) {
    if (span.begin < next) continue;  // only where a corrupt file's segments overlap
    if (span.begin > next) add_row(next, {});
    add_row(span.begin, span.rule);
    next = span.end;
  }
  if (next < kChunkBytes) add_row(next, {});

  wp_chunk header = {.last_row = static_cast<uint16_t>(rows.size() - 1)};
  size_t row = 0;
  for (uint64_t block = 0; block <= WP_BLOCKS_PER_CHUNK; ++block) {
    while (row + 1 < rows.size() && rows[row + 1].offset <= block << WP_BLOCK_BITS) ++row;
    header.block_rows[block] = row;
  }
  const size_t rules_offset = wp_chunk_rules_offset(rows.size());
  std::string chunk(rules_offset + rules.size() * sizeof(wp_rule), '\0');
  std::memcpy(chunk.data(), &header, sizeof header);
  std::memcpy(chunk.data() + sizeof header, rows.data(), rows.size() * sizeof(wp_row));
  std::memcpy(chunk.data() + rules_offset, rules.data(), rules.size() * sizeof(wp_rule));
  return chunk;
}

bool ChunkBuilder::HasCode(uint32_t chunk) const {
  return std::ranges::any_of(elf_.segments(), [chunk](const auto& segment) {
    return HasCodeIn(segment, chunk * kChunkBytes);
  });
}

std::string ChunkBuilder::Build(uint32_t chunk) {
  const uint64_t chunk_offset = chunk * kChunkBytes;
  std::vector<RuleSpan> spans;
  for (const auto& segment : elf_.segments()) {
    if (!HasCodeIn(segment, chunk_offset)) continue;
    const uint64_t margin = KnownCode::kMarginBytes;
    const uint64_t first = std::max(segment.offset, chunk_offset - std::min(chunk_offset, margin));
    const uint64_t last =
        std::min(segment.offset + segment.file_size, chunk_offset + kChunkBytes + margin);
    const uint64_t bias = segment.address - segment.offset;
    if (last + bias < first + bias) continue;

    from_tables_.clear();
    eh_frame_.ForEachFunction(first + bias, last + bias, [&](const FunctionEntry& function) {
      // A function that overlaps the one before would let a small file make endless spans.
      const uint64_t begin = from_tables_.empty() ? first + bias : from_tables_.back().end;
      AppendFunctionRules(function, begin, last + bias, from_tables_);
    });
    const absl::string_view code = elf_.bytes().substr(first, last - first);
    if (go_table_) AddGoRules(*go_table_, code, first + bias, from_tables_);
    for (const RuleSpan& span : known_code_.Complete(from_tables_, code, first + bias)) {
      const uint64_t begin = std::max(span.begin - bias, chunk_offset);
      const uint64_t end = std::min(span.end - bias, chunk_offset + kChunkBytes);
      if (begin < end) spans.push_back({begin - chunk_offset, end - chunk_offset, span.rule});
    }
  }
  return PackChunk(spans);
}

}  // namespace wideprof
