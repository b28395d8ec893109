#include "userspace/tracker/process.h"

#include <gtest/gtest.h>
#include <sys/sysmacros.h>

#include <random>

#include "bpf/abi.h"

namespace wideprof {
namespace {

std::shared_ptr<MappedFile> File(uint32_t id) {
  auto file = std::make_shared<MappedFile>();
  file->id = id;
  if (id == WP_BINARY_ANONYMOUS) file->binary.kind = Binary::Kind::kAnonymous;
  return file;
}

TEST(AddressSpace, AgreesWithATableOfEveryAddress) {
  struct Truth {
    const MappedFile* file = nullptr;
    uint64_t offset = 0;
    int64_t replaced_ns = 0;
  };
  const std::array files = {File(WP_BINARY_ANONYMOUS), File(10), File(11)};
  std::mt19937 random(4);
  for (int round = 0; round < 200; ++round) {
    AddressSpace space;
    std::array<Truth, 64> truth;
    for (int64_t now_ns = 1; now_ns < 20; ++now_ns) {
      const uint64_t start = random() % 50;
      const Mapping added = {start, start + 1 + random() % 12, start + random() % 2,
                             files[random() % 3], now_ns};
      for (uint64_t at = added.start; at < added.end; ++at) {
        const uint64_t offset = added.file == files[0] ? 0 : added.OffsetOf(at);
        Truth& was = truth[at];
        const bool replaced = was.file && (was.file != added.file.get() || was.offset != offset);
        was = {added.file.get(), offset, replaced ? now_ns : was.replaced_ns};
      }
      space.Insert(added);
      for (uint64_t at = 0; at < truth.size(); ++at) {
        const Mapping* found = space.Find(at);
        ASSERT_EQ(found ? found->file.get() : nullptr, truth[at].file);
        if (found == nullptr) continue;
        ASSERT_TRUE(found->file == files[0] || found->OffsetOf(at) == truth[at].offset);
        // Otherwise a walk with an older table would pass for right.
        ASSERT_GE(found->since_ns, truth[at].replaced_ns);
      }
    }
  }
}

TEST(AddressSpace, ACopyKeepsItsMoment) {
  AddressSpace space;
  space.Insert({0x1000, 0x2000, 0, File(10)});
  const AddressSpace before = space;
  EXPECT_TRUE(before.IsCopyOf(space));
  space.Insert({0x1000, 0x2000, 0, File(11)});
  EXPECT_FALSE(before.IsCopyOf(space));
  EXPECT_EQ(before.Find(0x1000)->file->id, 10);
  EXPECT_EQ(space.Find(0x1000)->replaced, 1);
}

TEST(AddressSpace, StaysBounded) {
  AddressSpace jit;
  AddressSpace scattered;
  const auto anonymous = File(WP_BINARY_ANONYMOUS);
  for (uint64_t page = 1; page < 3 * WP_MAX_MAPPINGS; ++page) {
    jit.Insert({page << 12, (page + 1) << 12, 0, anonymous});
    scattered.Insert({page << 13, (page << 13) + 4096, 0, anonymous});
  }
  EXPECT_EQ(jit.mappings().size(), 1);
  EXPECT_EQ(scattered.mappings().size(), WP_MAX_MAPPINGS);
}

TEST(ParseProcMaps, ReadsPathsWithSpacesAndMappingsWithNone) {
  std::vector<std::tuple<uint64_t, uint64_t, uint64_t, bool, std::string>> seen;
  ParseProcMaps(
      "400000-401000 r-xp 00002000 fe:01 1234      /opt/my app (deleted)\n"
      "7f00-8f00 rw-p 00000000 00:00 0 \n",
      [&](const MappedRange& range, bool executable, absl::string_view path) {
        seen.emplace_back(range.file_offset, range.key.device, range.key.inode, executable, path);
      });
  EXPECT_EQ(seen, (decltype(seen){{0x2000, makedev(0xfe, 1), 1234, true, "/opt/my app (deleted)"},
                                  {0, 0, 0, false, ""}}));
}

}  // namespace
}  // namespace wideprof
