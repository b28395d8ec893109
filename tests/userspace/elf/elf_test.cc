#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <random>

#include "userspace/base/file.h"
#include "userspace/elf/content_hash.h"
#include "userspace/elf/elf_file.h"
#include "userspace/elf/function_starts.h"
#include "userspace/elf/symbols.h"

// Each offset below is a multiple of 16 from probe_outer.
asm(R"(
  .pushsection .text.probe, "ax"
  .globl probe_outer, __probe_alias
  .type probe_outer, %function
  .type __probe_alias, %function
  .type probe_inner, %function
  .type probe_last, %function
probe_outer:
__probe_alias:
  .skip 16
probe_inner:
  .skip 16
  .size probe_inner, 16
probe_label:
  .skip 16
  .size probe_outer, 48
  .size __probe_alias, 48
  .skip 16
probe_unsized:
  .skip 32
probe_last:
  .skip 16
  .size probe_last, 16
  .popsection
)");
extern "C" const char probe_outer[];

namespace wideprof {
namespace {

Fd FileWith(absl::string_view content) {
  Fd file(memfd_create("test", 0));
  EXPECT_TRUE(WriteAll(file.get(), content).ok());
  return file;
}

TEST(SymbolTable, NamesOnlyWhatASymbolCovers) {
  const ElfFile file = *ElfFile::Open(OpenFile("/proc/self/exe", O_RDONLY)->get());
  const uint64_t start =
      reinterpret_cast<uint64_t>(probe_outer) - getauxval(AT_ENTRY) + file.entry();
  const SymbolTable table = SymbolTable::Read(file);
  uint64_t address = start;
  for (const char* name : {"probe_outer", "probe_inner", "probe_outer", "", "probe_unsized",
                           "probe_unsized", "probe_last"}) {
    EXPECT_EQ(table.Find(address), name) << address - start;
    EXPECT_EQ(table.Find(address + 15), name) << address - start;
    address += 16;
  }
  EXPECT_EQ(file.AddressOfOffset(*file.OffsetOfAddress(start)), start);
  std::map<uint64_t, uint64_t> ends;
  FunctionStarts(file).ForEach([&](uint64_t from, uint64_t to) { ends[from] = to; });
  EXPECT_LE(std::prev(ends.upper_bound(start))->second, start);  // it has no unwind rules
  EXPECT_GT(ends[file.entry()], file.entry() + 8);
}

TEST(ElfFile, TellsForeignFromCorrupt) {
  for (const char* foreign : {"", "#!/bin/sh\n"}) {
    EXPECT_TRUE(absl::IsUnimplemented(ElfFile::Open(FileWith(foreign).get()).status()));
  }
  const std::string whole = *ReadFile("/bin/true");
  for (const size_t size : {4, 20, 100}) {
    EXPECT_TRUE(absl::IsDataLoss(ElfFile::Open(FileWith(whole.substr(0, size)).get()).status()));
  }
}

TEST(ElfFile, StaysWithinACorruptFile) {
  const std::string whole = *ReadFile("/bin/true");
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string changed = whole;
    for (int i = 0; i < 12; ++i) {  // the headers and tables are at both ends
      const size_t at = random() % 4096;
      changed[i % 2 ? at : changed.size() - 1 - at] = static_cast<char>(random());
    }
    const absl::StatusOr<ElfFile> file = ElfFile::FromMemory(changed);
    if (!file.ok()) continue;
    ++opened;
    for (const Segment& segment : file->segments()) {
      ASSERT_LE(segment.offset + segment.file_size, changed.size());
    }
    const Section text = file->FindSection(".text").value_or(Section());
    ASSERT_LE(text.offset + text.size, changed.size());
    ASSERT_LE(file->BuildId().size(), 128);
    SymbolTable::Read(*file).Find(file->entry());
    FunctionStarts(*file).ForEach([](uint64_t, uint64_t) {});
  }
  EXPECT_GT(opened, 1000);
}

TEST(BuildIdInNotes, SkipsOtherNotesAndAbsurdLengths) {
  const std::string other("\4\0\0\0\1\0\0\0\3\0\0\0Xen\0\7\0\0\0", 20);
  const std::string build_id("\4\0\0\0\2\0\0\0\3\0\0\0GNU\0\xab\x01", 18);
  EXPECT_EQ(BuildIdInNotes(other + build_id), "ab01");
  EXPECT_EQ(BuildIdInNotes(build_id.substr(0, 17)), "");
  EXPECT_EQ(BuildIdInNotes(std::string(12, '\xff') + build_id), "");
}

TEST(HashFile, GivesTheStandardsValueAndACopy) {
  const std::string content(1'000'000, 'a');  // a test vector of FIPS 180-2
  const Fd copy = FileWith("");
  EXPECT_EQ(*HashFile(FileWith(content).get(), copy.get()),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
  EXPECT_TRUE(*ReadFile(PathOfDescriptor(copy.get())) == content);
}

TEST(HashFile, RefusesAHugeFile) {
  const Fd file = FileWith("");
  ASSERT_EQ(ftruncate(file.get(), kMaxHashedBytes + 1), 0);
  EXPECT_TRUE(absl::IsOutOfRange(HashFile(file.get()).status()));
}

}  // namespace
}  // namespace wideprof
