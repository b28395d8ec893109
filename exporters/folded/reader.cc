#include "exporters/folded/reader.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "exporters/encoding/reading.h"
#include "userspace/base/huge_pages.h"

namespace wideprof {
namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr BinaryId kUser = 0;
constexpr BinaryId kKernel = 1;

struct Line {
  absl::string_view stack;
  uint64_t value = 0;
};

std::optional<Line> ParseLine(absl::string_view trimmed) {
  const size_t space = trimmed.find_last_of(" \t");
  if (space == absl::string_view::npos) return std::nullopt;
  Line line = {absl::StripTrailingAsciiWhitespace(trimmed.substr(0, space))};
  const absl::string_view number = trimmed.substr(space + 1);
  if (absl::SimpleAtoi(number, &line.value)) return line;
  double value = 0;
  if (!absl::SimpleAtod(number, &value) || !(value >= 0 && value < 0x1p63)) return std::nullopt;
  line.value = std::llround(value);
  return line;
}

// A process's name may begin with "#" too.
bool IsBlankOrComment(absl::string_view trimmed) {
  return trimmed.empty() ||
         (trimmed[0] == '#' && !(absl::StrContains(trimmed, ";") && ParseLine(trimmed)));
}

// Some tools write no process. A name that has time of its own is a function.
bool HasProcesses(absl::string_view text) {
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (!absl::StrContains(line, ';') && !IsBlankOrComment(absl::StripAsciiWhitespace(line)))
      return false;
  }
  return true;
}

class Decoder {
 public:
  Decoder(size_t bytes, bool has_processes)
      : allowance_(MemoryAllowedFor(bytes)), has_processes_(has_processes) {
    profile_.header.events = {
        {.name = kEventOfUnknownKind, .unit = "count", .has_sample_counts = false}};
    profile_.totals.unsampled.resize(1);
    profile_.binaries = {{Binary::Kind::kRuntime, "[unknown]"},
                         {Binary::Kind::kKernel, "[kernel]"}};
    ReserveInHugePages(profile_.stack_nodes, bytes / 32);
  }

  // Returns what is wrong, if anything.
  const char* Add(const Line& line) {
    if (line.value == 0) return nullptr;
    if (line.value > INT64_MAX - sum_) return "makes the sum of the values too large";
    sum_ += line.value;
    const size_t semicolon = has_processes_ ? line.stack.find(';') : absl::string_view::npos;
    Sample sample = {
        .weight = line.value,
        .thread = ThreadOf(has_processes_ ? line.stack.substr(0, semicolon) : "[unknown]"),
        .count = static_cast<uint32_t>(std::min<uint64_t>(line.value, UINT32_MAX))};
    absl::string_view names = line.stack.substr(semicolon + 1);
    if (TakeMark("[truncated]", names)) {
      sample.end = StackEnd::kTruncated;
    } else if (TakeMark("[broken]", names)) {
      sample.end = StackEnd::kNoUnwindInfo;
    }
    frames_.clear();
    for (const absl::string_view name : absl::StrSplit(names, ';', absl::SkipEmpty())) {
      frames_.push_back(FrameOf(name));
      if (IsOverAllowance()) break;
    }
    stacks_.SetStack(frames_, sample);
    profile_.samples.push_back(sample);
    return IsOverAllowance() ? "needs more memory than a file of this size may" : nullptr;
  }

  Profile Take() { return std::move(profile_); }

 private:
  static bool TakeMark(absl::string_view mark, absl::string_view& names) {
    if (names.substr(0, names.find(';')) != mark) return false;
    names.remove_prefix(mark.size());
    return true;
  }

  bool IsOverAllowance() const {
    return profile_.frames.size() * sizeof(Frame) + profile_.threads.size() * sizeof(Thread) >
           allowance_;
  }

  ThreadId ThreadOf(absl::string_view process) {
    const auto [entry, added] = thread_ids_.try_emplace(process, thread_ids_.size());
    if (added) {
      profile_.threads.push_back(
          {.process_name = std::string(process), .thread_name = std::string(process)});
    }
    return entry->second;
  }

  FrameId FrameOf(absl::string_view name) {
    const auto [entry, added] = frame_ids_.try_emplace(name, frame_ids_.size());
    if (added) {
      const BinaryId binary = absl::ConsumeSuffix(&name, "_[k]") ? kKernel : kUser;
      profile_.frames.push_back({.binary = binary, .locations = {{std::string(name)}}});
    }
    return entry->second;
  }

  const uint64_t allowance_;
  const bool has_processes_;
  Profile profile_;
  StackBuilder stacks_{profile_};
  uint64_t sum_ = 0;
  absl::flat_hash_map<absl::string_view, ThreadId> thread_ids_;
  absl::flat_hash_map<absl::string_view, FrameId> frame_ids_;
  std::vector<FrameId> frames_;  // kept for its capacity
};

}  // namespace

bool MayBeFolded(absl::string_view start, bool is_whole) {
  if (StartsAsBinary(start)) return false;
  absl::ConsumePrefix(&start, kByteOrderMark);
  for (const absl::string_view line : absl::StrSplit(start, '\n')) {
    if (!is_whole && line.end() == start.end()) return true;
    const absl::string_view trimmed = absl::StripAsciiWhitespace(line);
    if (!IsBlankOrComment(trimmed)) return ParseLine(trimmed).has_value();
  }
  return true;
}

absl::StatusOr<Profile> ParseFolded(absl::string_view text, absl::string_view name) {
  absl::ConsumePrefix(&text, kByteOrderMark);
  Decoder decoder(text.size(), HasProcesses(text));
  size_t number = 0;
  for (const absl::string_view untrimmed : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view trimmed = absl::StripAsciiWhitespace(untrimmed);
    if (IsBlankOrComment(trimmed)) continue;
    const std::optional<Line> line = ParseLine(trimmed);
    if (const char* fault = line ? decoder.Add(*line) : "is not a folded stack, such as a;b;c 12") {
      return absl::DataLossError(absl::StrCat(name, ", line ", number, ", ", fault));
    }
  }
  return decoder.Take();
}

}  // namespace wideprof
