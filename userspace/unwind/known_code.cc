#include "userspace/unwind/known_code.h"

#include <elf.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "userspace/unwind/arm64_flow.h"

namespace wideprof {
namespace {

template <size_t kSize>
constexpr absl::string_view Bytes(const char (&literal)[kSize]) {
  return {literal, kSize - 1};
}

#ifdef WP_X86_64

constexpr uint16_t kMachine = EM_X86_64;
// mov $SYS_rt_sigreturn, %rax; syscall
constexpr absl::string_view kSignalReturn = Bytes("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05");
// glibc ends clone's table early, since the child has another stack: syscall; test %rax,%rax
constexpr absl::string_view kCloneSyscall = Bytes("\x0f\x05");
// What makecontext's function returns to: mov %rbx,%rsp; mov (%rsp),%rdi
constexpr absl::string_view kContextStart = Bytes("\x48\x89\xdc\x48\x8b\x3c\x24");
// _init and _fini, after an optional endbr64: sub $8,%rsp ... add $8,%rsp; ret
constexpr absl::string_view kBareEntry = Bytes("\x48\x83\xec\x08");
constexpr absl::string_view kBareExit = Bytes("\x48\x83\xc4\x08\xc3");

// A function that has put `bytes` on the stack since it was called.
wp_rule AfterPushing(int bytes) {
  return {.cfa_offset = 8 + bytes,
          .return_offset = -8,
          .kind = WP_RULE_FRAME,
          .cfa_register = WP_REG_SP};
}

// Appends the rules for one 16-byte PLT entry.
void AppendStub(absl::string_view stub, uint64_t address, std::vector<RuleSpan>& spans) {
  uint64_t push_end = stub.size();
  int before = 0;
  if (absl::StartsWith(stub, Bytes("\xff\x35"))) {  // the first entry: another has pushed already
    push_end = 6;
    before = 8;
  } else if (stub.size() == 16 && stub[6] == '\x68' && absl::StartsWith(stub, Bytes("\xff\x25"))) {
    push_end = 11;  // jmp; push
  } else if (absl::StartsWith(stub, Bytes("\xf3\x0f\x1e\xfa\x68"))) {
    push_end = 9;  // endbr64; push
  }
  spans.push_back({address, address + push_end, AfterPushing(before)});
  spans.push_back({address + push_end, address + stub.size(), AfterPushing(before + 8)});
}

// Appends the rules for .init or .fini, whose first instruction often takes a page fault.
void AppendBareFunction(absl::string_view code, uint64_t address, std::vector<RuleSpan>& spans) {
  const size_t entry = code.find(kBareEntry);
  if (entry > 4 || !absl::EndsWith(code, kBareExit)) return;
  const uint64_t body = address + entry + kBareEntry.size();
  const uint64_t end = address + code.size();
  spans.push_back({address, body, AfterPushing(0)});
  spans.push_back({body, end - 1, AfterPushing(8)});
  spans.push_back({end - 1, end, AfterPushing(0)});
}

wp_rule Corrected(const wp_rule& rule) { return rule; }
bool IsHint(absl::string_view /*instruction*/) { return false; }

// Instructions can't be told apart without decoding them all, so frame pointers have to do.
std::vector<RuleSpan> InferRules(const ElfFile& /*elf*/) { return {}; }

#else

constexpr uint16_t kMachine = EM_AARCH64;
// mov x8, #SYS_rt_sigreturn; svc #0
constexpr absl::string_view kSignalReturn = Bytes("\x68\x11\x80\xd2\x01\x00\x00\xd4");
// clone keeps its table here, and makecontext's function returns into one.
constexpr absl::string_view kCloneSyscall;
constexpr absl::string_view kContextStart;

wp_rule AfterPushing(int bytes) {
  return {.cfa_offset = bytes,
          .kind = WP_RULE_FRAME,
          .flags = WP_RETURN_IN_REGISTER,
          .cfa_register = WP_REG_SP,
          .other_register = WP_REG_LINK};
}

// Only the first entry, of 32 bytes, touches the stack: stp x16, x30, [sp, #-16]!
void AppendStub(absl::string_view stub, uint64_t address, std::vector<RuleSpan>& spans) {
  const bool second_half = !spans.empty() && spans.back().end == address &&
                           spans.back().begin > address - 16 && spans.back().rule.cfa_offset == 16;
  const size_t push = stub.find(Bytes("\xf0\x7b\xbf\xa9"));
  const uint64_t push_end = second_half ? 0 : push <= 4 ? push + 4 : stub.size();
  if (push_end > 0) spans.push_back({address, address + push_end, AfterPushing(0)});
  if (push_end < stub.size()) {
    spans.push_back({address + push_end, address + stub.size(), AfterPushing(16)});
  }
}

// .init and .fini keep a frame record.
void AppendBareFunction(absl::string_view, uint64_t, std::vector<RuleSpan>&) {}

// In some versions of glibc the table for lazy binding leaves out the 16 bytes that the PLT pushed.
// That shows as a return address above its own frame.
wp_rule Corrected(wp_rule rule) {
  if (rule.kind == WP_RULE_FRAME && rule.return_offset == 8) {
    rule.cfa_offset += 16;
    rule.return_offset -= 16;
  }
  return rule;
}

// nop, bti and the like.
bool IsHint(absl::string_view instruction) { return absl::EndsWith(instruction, "\x03\xd5"); }

std::vector<RuleSpan> InferRules(const ElfFile& elf) { return InferArm64Rules(elf); }

#endif

// Lays `added` over the end of `spans`, whose last few it may cut short.
void Overlay(const RuleSpan& added, std::vector<RuleSpan>& spans) {
  while (!spans.empty() && spans.back().begin >= added.begin) spans.pop_back();
  if (!spans.empty()) spans.back().end = std::min(spans.back().end, added.begin);
  spans.push_back(added);
}

}  // namespace

uint16_t NativeElfMachine() { return kMachine; }

KnownCode::KnownCode(const ElfFile& elf) : entry_(elf.entry()), inferred_(InferRules(elf)) {
  for (const char* name : {".plt", ".plt.got", ".plt.sec", ".iplt", ".init", ".fini"}) {
    if (const auto section = elf.FindSection(name)) {
      sections_.push_back(
          {section->address, section->address + section->size, absl::StrContains(name, "plt")});
    }
  }
}

void KnownCode::FillGap(absl::string_view gap, uint64_t address, bool function_follows,
                        std::vector<RuleSpan>& spans) const {
  constexpr uint64_t kMaxCloneTailBytes = 32;
  constexpr uint64_t kMaxEntryCodeBytes = 128;
  const uint64_t end = address + gap.size();
  std::vector<RuleSpan> added;
  if (!spans.empty() && spans.back().end == address) {
    wp_rule rule = spans.back().rule;
    // A thread in the kernel stands after its system call, which ends the trampoline.
    if (rule.kind == WP_RULE_SIGNAL) added.push_back({address, address + 1, rule});
    if (rule.kind == WP_RULE_FRAME && !kCloneSyscall.empty() && gap.size() <= kMaxCloneTailBytes &&
        absl::StartsWith(gap, kCloneSyscall)) {
      rule.kind = WP_RULE_CLONE;
      added.push_back({address, end, rule});
    }
  }
  // The dynamic linker's entry point: a few instructions between two functions.
  if (function_follows && entry_ >= address && entry_ < end && end - entry_ <= kMaxEntryCodeBytes) {
    added.push_back({entry_, end, {.kind = WP_RULE_OUTERMOST}});
  }
  for (const Section& section : sections_) {
    if (section.begin >= end || section.end <= address) continue;
    const uint64_t last = std::min(section.end, end);
    if (section.has_stubs) {
      const uint64_t skipped = std::max(address, section.begin) - section.begin;
      for (uint64_t at = section.begin + (skipped + 15) / 16 * 16; at < last; at += 16) {
        AppendStub(gap.substr(at - address, std::min<uint64_t>(16, last - at)), at, added);
      }
    } else if (section.begin >= address) {
      AppendBareFunction(gap.substr(section.begin - address, last - section.begin), section.begin,
                         added);
    }
  }
  // From one byte before, where the handler's return address is looked up.
  for (size_t at = 0; (at = gap.find(kSignalReturn, at)) != absl::string_view::npos; ++at) {
    added.push_back({address + at - 1,
                     std::min(end, address + at + kSignalReturn.size() + 1),
                     {.kind = WP_RULE_SIGNAL}});
  }
  const std::vector<RuleSpan> known = added;
  for (auto span = std::ranges::lower_bound(inferred_, address, {}, &RuleSpan::begin);
       span != inferred_.end() && span->end <= end; ++span) {
    const auto overlaps = [span](const RuleSpan& other) {
      return other.begin < span->end && span->begin < other.end;
    };
    if (std::ranges::none_of(known, overlaps)) added.push_back(*span);
  }
  std::stable_sort(added.begin(), added.end(),
                   [](const RuleSpan& a, const RuleSpan& b) { return a.begin < b.begin; });
  for (const RuleSpan& span : added) {
    if (span.begin < span.end) Overlay(span, spans);
  }
}

std::vector<RuleSpan> KnownCode::Complete(const std::vector<RuleSpan>& spans,
                                          absl::string_view code, uint64_t address) const {
  std::vector<RuleSpan> result;
  result.reserve(spans.size() + 16);
  uint64_t next = address;
  for (RuleSpan span : spans) {
    span.begin = std::max(span.begin, next);  // corrupt tables may overlap
    if (span.begin >= span.end) continue;
    if (const wp_rule corrected = Corrected(span.rule); !IsSame(corrected, span.rule)) {
      span.rule = corrected;
      // The function's first instruction does nothing, and its rule has the same fault.
      if (!result.empty() && result.back().end == span.begin &&
          result.back().begin + 4 == span.begin && result.back().begin >= address &&
          IsHint(code.substr(result.back().begin - address, 4))) {
        result.back().rule = corrected;
      }
    }
    if (span.begin > next) {
      FillGap(code.substr(next - address, span.begin - next), next, true, result);
    }
    if (!kContextStart.empty() && span.rule.cfa_offset == 8 &&
        absl::StartsWith(code.substr(span.begin - address), kContextStart)) {
      Overlay({span.begin - 1, span.end, {.kind = WP_RULE_OUTERMOST}}, result);
    } else {
      result.push_back(span);
    }
    next = span.end;
  }
  if (next - address < code.size()) FillGap(code.substr(next - address), next, false, result);
  return result;
}

}  // namespace wideprof
