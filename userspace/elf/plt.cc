#include "userspace/elf/plt.h"

#include <cstring>

#include "absl/strings/strip.h"

namespace wideprof {
namespace {

constexpr size_t kMaxPltBytes = 16 << 20;

uint32_t WordAt(absl::string_view code, size_t at) {
  uint32_t word = 0;
  if (at + sizeof word <= code.size()) std::memcpy(&word, code.data() + at, sizeof word);
  return word;
}

// A stub is [endbr64] [bnd] jmp *slot(%rip), on a multiple of 8. It takes 8 bytes if a no-op fills
// them, and otherwise 16.
void DecodeX86(absl::string_view code, uint64_t address, std::vector<PltStub>& stubs) {
  for (size_t at = 0; at + 8 <= code.size(); at += 8) {
    absl::string_view rest = code.substr(at, 16);
    const bool marked = absl::ConsumePrefix(&rest, "\xf3\x0f\x1e\xfa");
    absl::ConsumePrefix(&rest, "\xf2");
    if (!absl::ConsumePrefix(&rest, "\xff\x25") || rest.size() < 4) continue;
    const uint64_t next_instruction = address + (rest.data() - code.data()) + 4;
    const uint64_t size = !marked && code[at + 7] == '\x90' && code[at + 6] != '\x68' ? 8 : 16;
    stubs.push_back({address + at, size, next_instruction + static_cast<int32_t>(WordAt(rest, 0))});
    at += size - 8;
  }
}

// A stub is [bti c] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716] br x17.
void DecodeArm64(absl::string_view code, uint64_t address, std::vector<PltStub>& stubs) {
  constexpr uint32_t kBtiC = 0xd503245f;
  constexpr uint32_t kAutia1716 = 0xd503219f;
  for (size_t at = 0; at + 16 <= code.size(); at += 4) {
    const uint32_t adrp = WordAt(code, at);
    const uint32_t ldr = WordAt(code, at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) continue;
    const uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    const int64_t distance = int64_t{static_cast<int32_t>(pages << 11)} * 2;
    const uint64_t slot = ((address + at) & ~uint64_t{0xfff}) + distance + (ldr >> 10 & 0xfff) * 8;
    const uint64_t before = at >= 4 && WordAt(code, at - 4) == kBtiC ? 4 : 0;
    const uint64_t size = WordAt(code, at + 12) == kAutia1716 ? 20 : 16;
    stubs.push_back({address + at - before, before + size, slot});
  }
}

}  // namespace

std::vector<PltStub> FindPltStubs(const ElfFile& file) {
  std::vector<PltStub> stubs;
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const std::optional<Section> section = file.FindSection(name);
    if (!section || section->size > kMaxPltBytes) continue;
    const absl::string_view code = file.bytes().substr(section->offset, section->size);
    if (file.machine() == EM_X86_64) DecodeX86(code, section->address, stubs);
    if (file.machine() == EM_AARCH64) DecodeArm64(code, section->address, stubs);
  }
  return stubs;
}

}  // namespace wideprof
