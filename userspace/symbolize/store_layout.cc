#include "userspace/symbolize/store_layout.h"

#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/elf/content_hash.h"

namespace wideprof::store_layout {

std::string ByContent(absl::string_view folder, absl::string_view sha256) {
  return IsContentHash(sha256) ? absl::StrCat(folder, "/sha256/", sha256) : "";
}

std::string Executable(absl::string_view folder, absl::string_view build_id) {
  if (!IsBuildId(build_id)) return "";
  return absl::StrCat(folder, "/.build-id/", build_id.substr(0, 2), "/", build_id.substr(2));
}

std::string DebugFile(absl::string_view folder, absl::string_view build_id) {
  return IsBuildId(build_id) ? Executable(folder, build_id) + ".debug" : "";
}

std::string LinkedDebugFile(absl::string_view folder, uint32_t crc) {
  return absl::StrCat(folder, "/debuglink/", absl::Hex(crc, absl::kZeroPad8));
}

std::string SplitUnit(absl::string_view folder, uint64_t id) {
  return absl::StrCat(folder, "/dwo/", absl::Hex(id, absl::kZeroPad16));
}

std::string Source(absl::string_view folder, absl::string_view build, absl::string_view file) {
  if (!IsBuildId(build)) return "";
  // debuginfod's protocol makes every path absolute. Hashed, a name can lead nowhere else.
  const std::string name = HashBytes(WithoutDotSteps(absl::StrCat("/", file)));
  return absl::StrCat(folder, "/sources/", build, "/", name);
}

}  // namespace wideprof::store_layout
