#include "userspace/unwind/table_store.h"

#include <gtest/gtest.h>

#include <memory>
#include <random>

#include "bpf/tables.h"
#include "userspace/unwind/chunk_builder.h"

namespace wideprof {
namespace {

// A chunk in which every `stride` bytes have a rule that tells which chunk and row it is.
std::string MarkedChunk(int binary, uint32_t stride) {
  std::vector<RuleSpan> spans;
  for (uint64_t at = 0; at + stride <= 1 << WP_CHUNK_BITS; at += stride) {
    spans.push_back(
        {at, at + stride, {binary, static_cast<int>(at / stride), 0, 0, 0, WP_RULE_FRAME}});
  }
  return PackChunk(spans);
}

TEST(TableStore, FindsEveryOffsetEvenWithARuleForEachByte) {
  const auto tables = std::make_unique<wp_tables>();
  TableStore store(*tables);
  for (const uint32_t stride : {1, 7, 5000}) {
    ASSERT_TRUE(store.PutChunk(9, 3, MarkedChunk(9, stride), 0));
    for (uint32_t at = 0; at < 1 << WP_CHUNK_BITS; ++at) {
      wp_rule rule{};
      ASSERT_TRUE(store.FindRule(9, 3 << WP_CHUNK_BITS | at, rule));
      const bool covered = at < (1 << WP_CHUNK_BITS) / stride * stride;
      ASSERT_EQ(rule.kind, covered ? WP_RULE_FRAME : WP_RULE_NONE);
      ASSERT_EQ(rule.return_offset, covered ? at / stride : 0);
    }
  }
}

TEST(TableStore, AnEvictedChunkIsMissingAndNeverAnothersRule) {
  const auto tables = std::make_unique<wp_tables>();
  TableStore store(*tables);
  std::mt19937 random(3);
  constexpr int kLast = 600;
  for (int binary = 1; binary <= kLast; ++binary) {
    store.PutChunk(binary, 0, MarkedChunk(binary, 8 + random() % 64), 0);
    for (int earlier = 1; earlier <= binary; ++earlier) {
      wp_rule rule{};
      const bool found = store.FindRule(earlier, 100, rule);
      ASSERT_TRUE(found ? rule.cfa_offset == earlier : earlier < binary - 30);
    }
  }
  EXPECT_FALSE(store.HasChunk(1, 0));
  EXPECT_FALSE(store.HasRoomToSpare(0));
}

TEST(TableStore, ProcessChurnLeavesChunksAlone) {
  const auto tables = std::make_unique<wp_tables>();
  TableStore store(*tables);
  store.PutChunk(9, 0, MarkedChunk(9, 64), 0);
  std::vector<wp_mapping> mappings;
  for (uint32_t i = 1; i <= WP_MAX_MAPPINGS; ++i) mappings.push_back({i * 32, i * 32 + 16, 0, i});
  for (uint32_t pid = 1; pid < 100'000; ++pid) {
    store.PutProcess(pid, {}, absl::MakeSpan(mappings).first(pid % 7));
  }
  EXPECT_TRUE(store.HasChunk(9, 0));

  store.PutProcess(5, {}, mappings);
  wp_entry entry{};
  ASSERT_TRUE(wp_find_entry(tables.get(), wp_process_key(5), &entry));
  for (uint64_t address = 0; address < (WP_MAX_MAPPINGS + 2) * 32; address += 8) {
    wp_mapping found{};
    const bool is_mapped = address >= 32 && address % 32 < 16 && address / 32 <= WP_MAX_MAPPINGS;
    ASSERT_EQ(wp_find_mapping(tables.get(), wp_entry_position(&entry), address, &found), is_mapped);
    ASSERT_TRUE(!is_mapped || found.binary == address / 32);
  }
  store.RemoveAllProcesses();
  EXPECT_FALSE(wp_entry_stands(tables.get(), &entry));
}

}  // namespace
}  // namespace wideprof
