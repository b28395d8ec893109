#include "exporters/encoding/addresses.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

constexpr uint64_t kPageBytes = 4096;

uint64_t RoundUpToPage(uint64_t address) { return (address + kPageBytes - 1) & -kPageBytes; }

Addresses::Mapping MappingOf(const Binary& binary, const Frame& frame) {
  for (const CodeSegment& code : binary.code) {
    if (frame.offset - code.offset >= code.size) continue;
    const uint64_t slack = std::min(code.address % kPageBytes, code.offset);
    return {frame.binary, code.address - slack, RoundUpToPage(code.address + code.size),
            code.offset - slack};
  }
  const uint64_t start = binary.kind == Binary::Kind::kKernel ? kKernelStart : 0;
  return {frame.binary, start, start + RoundUpToPage(binary.size), 0};
}

}  // namespace

Addresses PlaceFrames(const Profile& profile, absl::Span<const FrameId> frames) {
  Addresses result;
  absl::flat_hash_map<std::pair<BinaryId, uint64_t>, uint32_t> indexes;
  const auto place = [&](FrameId id) -> Addresses::Place {
    const Frame& frame = profile.frames[id];
    const Addresses::Mapping found = MappingOf(profile.binaries[frame.binary], frame);
    const auto [entry, added] =
        indexes.try_emplace({frame.binary, found.file_offset}, result.mappings.size());
    if (added) result.mappings.push_back(found);
    Addresses::Mapping& mapping = result.mappings[entry->second];
    const uint64_t address = mapping.start + frame.offset - mapping.file_offset;
    mapping.limit = std::max(mapping.limit, RoundUpToPage(address + 1));
    return {entry->second + 1, address};
  };
  // pprof takes the first mapping for the program.
  const auto in_program = std::ranges::find_if(frames, [&](FrameId id) {
    const Binary& binary = profile.binaries[profile.frames[id].binary];
    return binary.kind == Binary::Kind::kFile && !absl::StrContains(BaseName(binary.path), ".so");
  });
  if (in_program != frames.end()) place(*in_program);
  for (const FrameId id : frames) result.places.push_back(place(id));
  return result;
}

}  // namespace wideprof
