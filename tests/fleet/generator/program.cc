#include "tests/fleet/generator/program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "userspace/base/subprocess.h"
#include "userspace/base/text.h"
#include "userspace/elf/content_hash.h"
#include "userspace/elf/elf_file.h"

namespace wideprof::fleet {
namespace {

constexpr std::array kVerbs = {"Parse", "Handle", "Encode", "Lookup", "Merge",  "Flush",
                               "Scan",  "Update", "Route",  "Check",  "Render", "Fetch"};
constexpr std::array kNouns = {"Request", "Header", "Row",   "Token", "Session", "Index", "Batch",
                               "Block",   "Query",  "Event", "Shard", "Price",   "Cursor"};
constexpr uint32_t kInlinedFunctions = 64;
constexpr uint32_t kFunctionsPerFile = 40;
// In every third function these lines are an inlined call.
constexpr uint32_t kFirstInlinedLine = 8;
constexpr uint32_t kInlinedLines = 4;

// DWARF 4: 1 a unit, 2 a function, 3 one that is only inlined, 4 an inlined call.
constexpr absl::string_view kAbbreviations = R"(.section .debug_abbrev
.Labbreviations:
.byte 1, 0x11, 1, 0x03, 0x08, 0x1b, 0x08, 0x11, 0x01, 0x12, 0x06, 0x10, 0x17, 0, 0
.byte 2, 0x2e, 1, 0x03, 0x08, 0x11, 0x01, 0x12, 0x06, 0, 0
.byte 3, 0x2e, 0, 0x03, 0x08, 0x20, 0x0b, 0, 0
.byte 4, 0x1d, 0, 0x31, 0x13, 0x11, 0x01, 0x12, 0x06, 0x58, 0x06, 0x59, 0x06, 0, 0, 0
.section .debug_line
.Llines:
)";

std::string Assembly(const Program& program, absl::string_view name, uint32_t padding) {
  std::string code =
      absl::StrCat(".file 1 \"inlined.h\"\n.text\n.balign 256\n.skip ", padding, "\n.Lstart:\n");
  std::string info = absl::Substitute(R"(.section .debug_info
.Lunit: .long .Lunit_end - .Lunit - 4
.short 4
.long .Labbreviations
.byte 8, 1
.asciz "$0.c", "/src/$0"
.quad .Lstart
.long .Lend - .Lstart, .Llines
)",
                                      name);
  for (uint32_t i = 0; i < kInlinedFunctions; ++i) {
    absl::SubstituteAndAppend(&info, ".Linlined$0: .byte 3\n.asciz \"Inlined$0\"\n.byte 1\n", i);
  }
  for (uint32_t id = 0; id < program.functions.size(); ++id) {
    const std::string& function = program.functions[id].name;
    const uint32_t file = 2 + id / kFunctionsPerFile;
    const uint32_t first_line = 10 + id % kFunctionsPerFile * 20;
    const uint32_t inlined = id / 3 % kInlinedFunctions;
    const bool has_inlined = id % 3 == 2;
    if (id % kFunctionsPerFile == 0)
      absl::SubstituteAndAppend(&code, ".file $0 \"part$0.c\"\n", file);
    absl::SubstituteAndAppend(&code, ".type $0, %function\n.size $0, $1\n$0:\n", function,
                              kBytesPerFunction);
    for (uint32_t line = 0; line < kLinesPerFunction; ++line) {
      const bool is_inlined = has_inlined && line - kFirstInlinedLine < kInlinedLines;
      absl::StrAppend(&code, ".loc ", is_inlined ? 1 : file, " ",
                      (is_inlined ? inlined * 20 : first_line) + line, "\nnop\n.balign 16\n");
    }
    absl::SubstituteAndAppend(&info, ".byte 2\n.asciz \"$0\"\n.quad $0\n.long $1\n", function,
                              kBytesPerFunction);
    if (has_inlined) {
      absl::SubstituteAndAppend(
          &info, ".byte 4\n.long .Linlined$0 - .Lunit\n.quad $1 + $2\n.long $3, $4, $5\n", inlined,
          function, kFirstInlinedLine * kBytesPerLine, kInlinedLines * kBytesPerLine, file,
          first_line + kFirstInlinedLine);
    }
    info += ".byte 0\n";
  }
  return absl::StrCat(code, ".Lend:\n", info, ".byte 0\n.Lunit_end:\n", kAbbreviations,
                      ".section .note.GNU-stack, \"\", %progbits\n");
}

}  // namespace

Program Program::Invent(const Shape& shape, uint64_t seed) {
  Random random(seed);
  Program program;
  const uint32_t entries = shape.entries.size();
  for (uint32_t id = 0; id < entries + shape.layers * shape.width; ++id) {
    const uint32_t layer = id < entries ? 0 : 1 + (id - entries) / shape.width;
    Function& function = program.functions.emplace_back();
    function.name = id < entries ? shape.entries[id]
                                 : absl::StrCat(shape.prefix, kVerbs[random.Below(kVerbs.size())],
                                                kNouns[random.Below(kNouns.size())], id);
    const bool is_plumbing = layer < shape.plumbing;
    // The further in, the more of its time is a function's own.
    function.self_percent = is_plumbing ? 0
                                        : random.Skewed(20 + 160 * layer / shape.layers) *
                                              (shape.plumbing != 0 ? 1 : 2) / 2;
    if (id < entries && !is_plumbing) function.self_percent = 50;
    const uint32_t calls = layer == shape.layers ? 0
                           : random.Percent(is_plumbing ? shape.branching * 3 / 7 : shape.branching)
                               ? 2 + random.Skewed(10)
                               : 1;
    for (uint32_t i = 0; i < calls; ++i) {
      const uint32_t line = random.Below(kLinesPerFunction);
      if (!is_plumbing && shape.outside_entries != 0 && random.Percent(shape.outside_percent)) {
        function.calls.push_back({true, random.Skewed(shape.outside_entries), line});
      } else if (!is_plumbing && i != 0 && random.Percent(2)) {
        function.calls.push_back({false, id, line});
      } else {
        function.calls.push_back(
            {false, entries + layer * shape.width + random.Below(shape.width), line});
      }
    }
  }
  return program;
}

absl::Status Program::Build(const std::string& path, uint32_t padding) {
  const std::string source = path + ".s";
  ASSIGN_OR_RETURN(const Fd text, OpenFile(source, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(WriteAll(text.get(), Assembly(*this, BaseName(path), padding)));
  ASSIGN_OR_RETURN(HeldCommand linker, HeldCommand::Fork({"cc", "-shared", "-nostdlib",
                                                          "-Wl,--build-id", "-o", path, source}));
  RETURN_IF_ERROR(linker.Release());
  int status = 0;
  if (waitpid(linker.pid(), &status, 0) < 0 || status != 0)
    return absl::InternalError("can't link " + path);
  unlink(source.c_str());
  ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  ASSIGN_OR_RETURN(const ElfFile file, ElfFile::Open(fd.get()));
  ASSIGN_OR_RETURN(const std::string sha256, HashFile(fd.get()));
  binary = {Binary::Kind::kFile, absl::StrCat("/opt/fleet/", BaseName(path)), file.BuildId(),
            sha256, file.bytes().size()};
  first_offset = file.FindSection(".text").value_or(Section()).offset + padding;
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
