#include "userspace/analysis/frame_keys.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/text.h"

namespace wideprof {

std::string UnnamedLabel(const Binary& binary, std::optional<uint64_t> offset) {
  absl::string_view name = BaseName(binary.path);
  if (absl::ConsumePrefix(&name, "[")) absl::ConsumeSuffix(&name, "]");
  // A kernel frame's offset counts from its function, so it says nothing without the name.
  if (!offset || binary.kind == Binary::Kind::kKernel) return absl::StrCat("[", name, "]");
  return absl::StrCat("[", name, "+0x", absl::Hex(*offset), "]");
}

void FrameKeys::Add(absl::Span<const uint32_t> keys) {
  const uint32_t count = keys.size();
  entries_.push_back({count == 1 ? keys[0] : static_cast<uint32_t>(several_.size()), count});
  if (count != 1) several_.insert(several_.end(), keys.begin(), keys.end());
}

}  // namespace wideprof
