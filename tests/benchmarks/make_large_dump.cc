// Writes a seeded dump of varied, deep stacks in real binaries, to time the commands that read it.
//
//   make_large_dump OUT SAMPLES BINARY...
//
// It is harder than a recording: 64 threads take turns, each sample replaces about 12 of its 40
// frames, and nearly every stack is new.
#include <fcntl.h>

#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "exporters/dump/writer.h"
#include "userspace/base/clock.h"
#include "userspace/base/file.h"
#include "userspace/elf/content_hash.h"
#include "userspace/elf/elf_file.h"

namespace wideprof {
namespace {

constexpr uint32_t kFrames = 100'000;
constexpr uint32_t kThreads = 64;
constexpr uint32_t kCpus = 8;
constexpr int64_t kPeriodNs = 1'001'001;
constexpr size_t kSamplesPerChunk = 16'000;

// Returns the binary's code.
absl::StatusOr<Section> AddBinary(const std::string& path, DumpWriter& writer) {
  ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  ASSIGN_OR_RETURN(const ElfFile file, ElfFile::Open(fd.get()));
  ASSIGN_OR_RETURN(const std::string sha256, HashFile(fd.get()));
  writer.AddBinary({Binary::Kind::kFile, path, file.BuildId(), sha256, file.bytes().size()});
  const Section text = file.FindSection(".text").value_or(Section());
  if (text.size == 0) return absl::NotFoundError(path + " has no code");
  return text;
}

// Returns and calls a random number of times. Each frame has a few callees, and mostly calls its
// first; low ids are the popular ones.
void Step(std::mt19937_64& random, std::vector<FrameId>& stack) {
  const size_t depth = 32 + random() % 17;
  const size_t shared = std::min(depth, stack.size());
  stack.resize(shared - std::min<size_t>(shared, 1 + random() % 17));
  while (stack.size() < depth) {
    const uint64_t caller = stack.empty() ? 0 : stack.back();
    const uint64_t callee = __builtin_ctzll(random() | 1 << 12);
    const uint64_t mixed = (caller * 16 + callee + 1) * 0x9e3779b97f4a7c15;
    stack.push_back((mixed >> 32) % (kFrames >> (mixed >> 20) % 8));
  }
}

absl::Status WriteDump(const std::string& path, size_t samples,
                       const std::vector<std::string>& binaries) {
  std::mt19937_64 random(1);
  ASSIGN_OR_RETURN(const Fd out, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  DumpWriter writer({.host = {.name = "generated", .cpus = kCpus},
                     .start_unix_ns = 1'800'000'000 * kSecondNs,
                     .target = "the whole machine",
                     .events = {{"cpu", "nanoseconds", "", 999}}});
  std::vector<Section> code;
  for (const std::string& binary : binaries) {
    ASSIGN_OR_RETURN(code.emplace_back(), AddBinary(binary, writer));
  }
  for (uint32_t i = 0; i < kFrames; ++i) {
    const BinaryId binary = i % code.size();
    writer.AddFrame({binary, code[binary].offset + random() % code[binary].size});
  }
  for (uint32_t i = 0; i < kThreads; ++i) {
    writer.AddThread({100 + i / 4, 100 + i, absl::StrCat("service", i / 8), "worker"});
  }
  std::vector<std::vector<FrameId>> stacks(kThreads);
  Totals totals;
  for (size_t i = 0; i < samples; ++i) {
    const ThreadId thread = random() % kThreads;
    Step(random, stacks[thread]);
    totals.duration_ns = (i / kCpus + 1) * kPeriodNs;
    writer.AddSample({.time_us = static_cast<int64_t>(i / kCpus * kPeriodNs / 1000 + random() % 8),
                      .weight = kPeriodNs,
                      .thread = thread,
                      .cpu = static_cast<uint16_t>(i % kCpus)},
                     stacks[thread]);
    if ((i + 1) % kSamplesPerChunk == 0) {
      RETURN_IF_ERROR(WriteAll(out.get(), writer.TakeChunk(totals)));
    }
  }
  return WriteAll(out.get(), writer.TakeLastChunk(totals));
}

}  // namespace
}  // namespace wideprof

int main(int argc, char** argv) {
  size_t samples = 0;
  if (argc < 4 || !absl::SimpleAtoi(argv[2], &samples)) {
    absl::FPrintF(stderr, "usage: make_large_dump OUT SAMPLES BINARY...\n");
    return 2;
  }
  const absl::Status status = wideprof::WriteDump(argv[1], samples, {argv + 3, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "make_large_dump: %s\n", status.message());
  return status.ok() ? 0 : 1;
}
