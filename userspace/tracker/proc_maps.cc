#include "userspace/tracker/proc_maps.h"

#include <sys/sysmacros.h>

#include <charconv>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

// Takes a number, and the one character after it, off the front of `line`.
uint64_t TakeNumber(absl::string_view& line, int base) {
  uint64_t value = 0;
  const char* end = std::from_chars(line.data(), line.data() + line.size(), value, base).ptr;
  line.remove_prefix(std::min<size_t>(end - line.data() + 1, line.size()));
  return value;
}

}  // namespace

void ParseProcMaps(absl::string_view text, MappingVisitor visit) {
  // START-END rwxp OFFSET MAJOR:MINOR INODE   PATH
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    MappedRange range;
    range.start = TakeNumber(line, 16);
    range.end = TakeNumber(line, 16);
    if (line.size() < 5) continue;
    const bool executable = line[2] == 'x';
    line.remove_prefix(5);
    range.file_offset = TakeNumber(line, 16);
    const uint64_t major = TakeNumber(line, 16);
    range.key.device = makedev(major, TakeNumber(line, 16));
    range.key.inode = TakeNumber(line, 10);
    visit(range, executable, absl::StripLeadingAsciiWhitespace(line));
  }
}

bool ReadProcMaps(uint32_t tid, MappingVisitor visit) {
  const std::string text = ReadFile(absl::StrCat("/proc/", tid, "/maps")).value_or("");
  ParseProcMaps(text, visit);
  return !text.empty();
}

}  // namespace wideprof
