#include "userspace/unwind/copied_stack.h"

#include <execinfo.h>
#include <gmock/gmock.h>
#include <ucontext.h>

#include <csignal>

#include "tests/userspace/unwind/loaded_code.h"

extern "C" void* __libc_stack_end;

namespace wideprof {
namespace {

// A signal handler's view of the code that it interrupted, and libgcc's walk from there.
struct Capture {
  wp_cursor cursor{};
  std::string stack;
  std::vector<uint64_t> truth;

  CopiedStack Copy(size_t bytes = SIZE_MAX) const {
    CopiedStack copy;
    copy.AddPage(cursor.regs[WP_REG_SP], absl::string_view(stack).substr(0, bytes));
    copy.SetStart(cursor, 0);
    return copy;
  }
};
Capture capture;

void OnSignal(int /*number*/, siginfo_t* /*info*/, void* context) {
  const mcontext_t& saved = static_cast<ucontext_t*>(context)->uc_mcontext;
  capture = {.cursor = {.interrupted = 1}};
  auto& regs = capture.cursor.regs;
#ifdef WP_X86_64
  regs[WP_REG_PC] = saved.gregs[REG_RIP];
  regs[WP_REG_SP] = saved.gregs[REG_RSP];
  regs[WP_REG_FP] = saved.gregs[REG_RBP];
#else
  std::copy_n(saved.regs, WP_REG_SP, regs);
  regs[WP_REG_PC] = saved.pc;
  regs[WP_REG_SP] = saved.sp;
#endif
  capture.stack.assign(reinterpret_cast<char*>(regs[WP_REG_SP]),
                       static_cast<char*>(__libc_stack_end));
  void* frames[256];
  const int depth = backtrace(frames, std::size(frames));
  for (int i = 0; i < depth; ++i) {
    const auto pc = reinterpret_cast<uint64_t>(frames[i]);
    if (!capture.truth.empty()) capture.truth.push_back(pc - 1);
    if (pc == regs[WP_REG_PC] && capture.truth.empty()) capture.truth.push_back(pc);
  }
}

class CopiedStackTest : public testing::Test {
 protected:
  void SetUp() override {
    struct sigaction action{};
    struct sigaction before{};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGUSR1, &action, &before);
    raise(SIGUSR1);
    sigaction(SIGUSR1, &before, nullptr);
    ASSERT_GT(capture.truth.size(), 10);
  }

  wp_stack_end Rule(uint64_t address, wp_rule& rule) {
    for (const auto& [path, range] : code_) {
      if (address < range.start || address >= range.end) continue;
      rule = rules_.try_emplace(path, path)
                 .first->second.At(address - range.start + range.file_offset);
      return WP_END_NOT_YET;
    }
    return WP_END_UNMAPPED_ADDRESS;
  }

  std::optional<StackEnd> Walk(CopiedStack copy) {
    return copy.Walk([this](uint64_t address, wp_rule& rule) { return Rule(address, rule); },
                     frames_);
  }

  std::map<std::string, MappedRange> code_ = LoadedCode();
  std::map<std::string, BinaryRules> rules_;
  std::vector<uint64_t> frames_;
};

TEST_F(CopiedStackTest, AgreesWithLibgcc) {
  EXPECT_EQ(Walk(capture.Copy()), StackEnd::kComplete);
  EXPECT_EQ(frames_, capture.truth);
}

TEST_F(CopiedStackTest, GoesOnAfterEachMissingTable) {
  CopiedStack copy = capture.Copy();
  size_t misses = 0;
  const auto loaded_at_second_try = [&](uint64_t address, wp_rule& rule) {
    if (misses > frames_.size()) return Rule(address, rule);
    ++misses;
    return WP_END_NOT_LOADED;
  };
  while (!copy.Walk(loaded_at_second_try, frames_)) {
    ASSERT_EQ(copy.next_frame(), capture.truth[frames_.size()]);
  }
  EXPECT_EQ(frames_, capture.truth);
  EXPECT_EQ(misses, capture.truth.size());
}

TEST_F(CopiedStackTest, AShortCopyIsBrokenAndInventsNothing) {
  for (size_t bytes = 0; bytes < capture.stack.size() - 64; bytes += 56) {
    frames_.clear();
    ASSERT_EQ(Walk(capture.Copy(bytes)), StackEnd::kStackCopyTooShort) << bytes;
    ASSERT_THAT(frames_, testing::ElementsAreArray(capture.truth.data(), frames_.size()));
  }
}

}  // namespace
}  // namespace wideprof
