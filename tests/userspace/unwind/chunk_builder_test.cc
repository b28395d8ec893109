#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "tests/userspace/unwind/loaded_code.h"
#include "userspace/unwind/expression.h"

namespace wideprof {
namespace {

// Where libdw says that a register is saved, from the CFA; nothing if it is not saved that way.
std::optional<int64_t> SavedAt(Dwarf_Frame* frame, int reg) {
  Dwarf_Op storage[3];
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  dwarf_frame_register(frame, reg, storage, &operations, &count);
  if (count == 0 || count > 2 || operations[0].atom != DW_OP_call_frame_cfa) return std::nullopt;
  if (count == 1) return 0;
  if (operations[1].atom != DW_OP_plus_uconst) return std::nullopt;
  return static_cast<int64_t>(operations[1].number);
}

// Returns whether the rule is of the plain kind that could be compared.
bool ExpectAgreement(Dwarf_Frame* frame, const wp_rule& rule) {
  bool is_signal = false;
  const int return_register = dwarf_frame_info(frame, nullptr, nullptr, &is_signal);
  Dwarf_Op* cfa = nullptr;
  size_t count = 0;
  dwarf_frame_cfa(frame, &cfa, &count);
  EXPECT_NE(rule.kind, WP_RULE_NONE);
  EXPECT_EQ(rule.kind == WP_RULE_SIGNAL, is_signal);
  if (rule.kind != WP_RULE_FRAME || count != 1 || cfa->atom != DW_OP_bregx) return false;
  EXPECT_EQ(rule.cfa_register, cfa->number);
  EXPECT_EQ(rule.cfa_offset, static_cast<int64_t>(cfa->number2));
  const auto when = [](bool set, int64_t offset) {
    return set ? std::optional(offset) : std::nullopt;
  };
  EXPECT_EQ(when(!(rule.flags & WP_RETURN_IN_REGISTER), rule.return_offset),
            SavedAt(frame, return_register));
  EXPECT_EQ(when(rule.flags & WP_FP_SAVED, rule.return_offset + rule.fp_offset),
            SavedAt(frame, WP_REG_FP));
  if (!(rule.flags & WP_BASE_LOST)) {
    EXPECT_EQ(when(rule.flags & WP_BASE_SAVED, rule.base_slot * 8), SavedAt(frame, WP_REG_BASE));
  }
  return true;
}

class RulesAgainstLibdw : public testing::TestWithParam<const char*> {};

TEST_P(RulesAgainstLibdw, AgreeAtRandomAddresses) {
  const std::string path = PathOfLibrary(GetParam());
  ASSERT_NE(path, "");
  BinaryRules rules(path);
  const MappedRange text = LoadedCode()[path];
  Dwarf_CFI* oracle = dwarf_getcfi_elf(rules.elf().elf());
  std::mt19937_64 random(1);
  int covered = 0;
  int compared = 0;
  int unsupported = 0;
  for (int i = 0; i < 40'000 && !HasFailure(); ++i) {
    const uint64_t offset = text.file_offset + random() % (text.end - text.start);
    const std::optional<uint64_t> address = rules.elf().AddressOfOffset(offset);
    Dwarf_Frame* frame = nullptr;
    if (!address || dwarf_cfi_addrframe(oracle, *address, &frame) != 0) continue;
    SCOPED_TRACE(*address);
    ++covered;
    compared += ExpectAgreement(frame, rules.At(offset));
    unsupported += rules.At(offset).kind == WP_RULE_UNSUPPORTED;
    std::free(frame);
  }
  dwarf_cfi_end(oracle);
  EXPECT_GT(compared, 20'000);
  EXPECT_LT(unsupported, covered / 1000);
}

// libcrypto's assembly has most of the expressions that exist in the wild.
INSTANTIATE_TEST_SUITE_P(SystemLibraries, RulesAgainstLibdw,
                         testing::Values("/libc.so", "/libstdc++", "/libcrypto", "/ld-linux"));

TEST(ChunkBuilder, GivesAWholeChunkForCorruptTables) {
  const std::string intact = ReadFile(PathOfLibrary("/ld-linux")).value();
  const ElfFile elf = ElfFile::FromMemory(intact).value();
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    const Section tables = *elf.FindSection(round % 4 == 0 ? ".eh_frame_hdr" : ".eh_frame");
    std::string bytes = intact;
    for (int i = 0; i <= round; ++i) {
      bytes[tables.offset + random() % tables.size] = static_cast<char>(random());
    }
    const ElfFile corrupt = ElfFile::FromMemory(bytes).value();
    const std::string chunk = ChunkBuilder(corrupt).Build(1);
    const auto& header = *reinterpret_cast<const wp_chunk*>(chunk.data());
    const auto* rows = reinterpret_cast<const wp_row*>(&header + 1);
    ASSERT_EQ(rows[0].offset, 0);
    for (int row = 1; row <= header.last_row; ++row) {
      ASSERT_LT(rows[row - 1].offset, rows[row].offset) << "round " << round;
    }
  }
}

std::optional<Formula> Reduce(std::initializer_list<uint8_t> code, uint64_t pc = 0) {
  bool used_pc = false;
  return ReduceExpression({{reinterpret_cast<const char*>(code.begin()), code.size()}, 0}, pc,
                          used_pc);
}

TEST(ReduceExpression, TakesALoadThroughAnIndexedAddress) {
  const Formula cfa = Reduce({DW_OP_breg7, 8, DW_OP_breg9, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus,
                              DW_OP_deref, DW_OP_plus_uconst, 16})
                          .value();
  EXPECT_EQ(std::tuple(cfa.base, cfa.index, cfa.offset, cfa.loaded, cfa.addend),
            std::tuple(7, 9, 8, true, 16));
}

TEST(ReduceExpression, RefusesWhatNoRuleCanHold) {
  EXPECT_FALSE(Reduce({DW_OP_breg7, 8, DW_OP_deref, DW_OP_deref}));
  EXPECT_FALSE(Reduce({DW_OP_breg7, 8, DW_OP_breg6, 0, DW_OP_plus}));
  EXPECT_FALSE(Reduce({DW_OP_plus}));
  EXPECT_FALSE(Reduce({DW_OP_skip, 0xfd, 0xff}));
  EXPECT_FALSE(Reduce({DW_OP_const4u, 1}));
}

}  // namespace
}  // namespace wideprof
