#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include "exporters/dump/chunk_decoder.h"
#include "exporters/dump/format.h"
#include "exporters/dump/messages.h"
#include "exporters/dump/reader.h"
#include "exporters/dump/writer.h"
#include "tests/userspace/profile/random_profile.h"
#include "userspace/analysis/top_table.h"

namespace wideprof {
namespace {

void AddTables(const Profile& profile, DumpWriter& writer) {
  for (const Frame& frame : profile.frames) writer.AddFrame(frame);
  for (const Thread& thread : profile.threads) writer.AddThread(thread);
}

// A chunk for each 100 samples, with a reset after every third.
std::vector<std::string> WriteChunks(const Profile& profile) {
  DumpWriter writer(profile.header);
  for (const Binary& binary : profile.binaries) writer.AddBinary({.path = binary.path});
  AddTables(profile, writer);
  std::vector<std::string> chunks;
  for (size_t i = 1; const Sample& sample : profile.samples) {
    writer.AddSample(sample, FramesOf(profile, sample));
    if (i++ % 100 != 0) continue;
    chunks.push_back(writer.TakeChunk({}));
    if (chunks.size() % 3 != 0) continue;
    writer.ResetTables();
    AddTables(profile, writer);
  }
  for (BinaryId id = 0; const Binary& binary : profile.binaries) writer.UpdateBinary(id++, binary);
  for (const Gauge& gauge : profile.gauges) writer.AddGauge(gauge);
  chunks.push_back(writer.TakeLastChunk(profile.totals));
  return chunks;
}

std::string Join(const std::vector<std::string>& chunks) {
  std::string bytes;
  for (const std::string& chunk : chunks) bytes += chunk;
  return bytes;
}

TEST(Dump, KeepsTheCountsOfSums) {
  Profile written = RandomProfile(1, 250);
  written.header.events[1].has_sample_counts = false;
  for (const size_t i : {3, 4, 50, 210}) written.samples[i].count = UINT32_MAX - i;
  const Profile read = ParseDump(Join(WriteChunks(written)), "dump").value().profile;
  EXPECT_EQ(read.header, written.header);
  EXPECT_TRUE(
      std::ranges::equal(read.samples, written.samples, {}, &Sample::count, &Sample::count));
}

TEST(Dump, ReadsBackAllThatWasWritten) {
  const Profile written = RandomProfile(1, 750);
  const absl::StatusOr<Dump> dump = ParseDump(Join(WriteChunks(written)), "dump");
  ASSERT_TRUE(dump.ok()) << dump.status();
  const Profile& read = dump->profile;
  EXPECT_TRUE(dump->whole);
  EXPECT_EQ(read.header, written.header);
  EXPECT_EQ(read.totals, written.totals);
  EXPECT_EQ(read.gauges, written.gauges);
  EXPECT_EQ(read.binaries, written.binaries);
  ASSERT_EQ(read.samples.size(), written.samples.size());
  for (size_t i = 0; i < read.samples.size(); ++i) {
    const Sample& a = read.samples[i];
    const Sample& b = written.samples[i];
    ASSERT_EQ(std::tie(a.time_us, a.weight, a.cpu, a.event, a.end, read.threads[a.thread]),
              std::tie(b.time_us, b.weight, b.cpu, b.event, b.end, written.threads[b.thread]));
    ASSERT_TRUE(std::ranges::equal(FramesOf(read, a), FramesOf(written, b), [&](auto x, auto y) {
      return read.frames[x] == written.frames[y];
    }));
  }
}

TEST(Dump, CutAnywhereKeepsItsWholeChunks) {
  const std::vector<std::string> chunks = WriteChunks(RandomProfile(2, 210));
  const std::string bytes = Join(chunks);
  for (size_t size = 0; size < bytes.size(); ++size) {
    const absl::StatusOr<Dump> dump = ParseDump(bytes.substr(0, size), "dump");
    ASSERT_EQ(dump.ok(), size >= chunks[0].size()) << size << " " << dump.status();
    if (!dump.ok()) continue;
    ASSERT_FALSE(dump->whole);
    ASSERT_EQ(dump->profile.samples.size(), size < chunks[0].size() + chunks[1].size() ? 100 : 200);
  }
}

TEST(Dump, NoChangedByteGoesUnnoticed) {
  const std::string bytes = Join(WriteChunks(RandomProfile(3, 110)));
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= 0xff;
    const absl::StatusOr<Dump> dump = ParseDump(changed, "dump");
    ASSERT_TRUE(!dump.ok() || !dump->whole) << at;
  }
}

// As from a writer that lies, whose checksums are right.
TEST(Dump, ChangedContentIsRefusedOrHasValidIndexes) {
  const std::string chunk = WriteChunks(RandomProfile(4, 30))[0].substr(dump::kPreambleBytes);
  std::string content(1 << 16, '\0');
  content.resize(ZSTD_decompress(content.data(), content.size(), chunk.data(), chunk.size()));
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 4000; ++round) {
    std::string changed = content;
    changed[random() % changed.size()] = static_cast<char>(random());
    Profile profile;
    dump::ChunkDecoder decoder(profile);
    decoder.Allow(1 << 20);
    try {
      decoder.Add(changed);
    } catch (...) {
      continue;
    }
    ++accepted;
    for (const Frame& frame : profile.frames) ASSERT_LT(frame.binary, profile.binaries.size());
    for (const StackNode& node : profile.stack_nodes) ASSERT_LT(node.frame, profile.frames.size());
    for (const Sample& sample : profile.samples) {
      ASSERT_LT(sample.thread, profile.threads.size());
      ASSERT_LT(sample.event, profile.header.events.size());
      ASSERT_LE(sample.stack + 1, profile.stack_nodes.size());
    }
    TopTable(profile, GroupBy::kFunction);
  }
  EXPECT_GT(accepted, 100);
}

TEST(Dump, SplitsChunksAndCutsStacksThatReadersWouldRefuse) {
  DumpWriter writer({.events = {{"cpu"}}});
  const BinaryId binary = writer.AddBinary({});
  const ThreadId thread = writer.AddThread({});
  for (int i = 0; i < 2; ++i) writer.AddFrame({binary});
  const std::vector<FrameId> stacks[] = {std::vector<FrameId>(9000, 0),
                                         std::vector<FrameId>(4000, 1)};
  for (int i = 0; i < 1000; ++i) writer.AddSample({.thread = thread}, stacks[i % 2]);
  const std::string bytes = writer.TakeLastChunk({});
  EXPECT_NE(bytes.find("\x28\xb5\x2f\xfd", dump::kPreambleBytes + 1), std::string::npos);
  const absl::StatusOr<Dump> dump = ParseDump(bytes, "dump");
  ASSERT_TRUE(dump.ok()) << dump.status();
  ASSERT_EQ(dump->profile.samples.size(), 1000);
  EXPECT_EQ(dump->profile.samples[0].end, StackEnd::kTruncated);
  EXPECT_EQ(FramesOf(dump->profile, dump->profile.samples[0]).size(), 8192);
}

}  // namespace
}  // namespace wideprof
