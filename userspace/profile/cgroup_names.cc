#include "userspace/profile/cgroup_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace wideprof {

absl::string_view ContainerOfName(absl::string_view name) {
  constexpr size_t kIdLength = 64;
  if (absl::ConsumePrefix(&name, "lxc.payload.")) return name;
  // The container's monitor has a cgroup beside it, with the same id.
  if (absl::StrContains(name, "conmon")) return "";
  for (const absl::string_view part : absl::StrSplit(name, absl::ByAnyChar("-.:"))) {
    if (part.size() == kIdLength && std::ranges::all_of(part, absl::ascii_isxdigit)) return part;
  }
  return "";
}

std::string ContainerOfCgroup(absl::string_view path) {
  absl::string_view container;
  for (const absl::string_view name : absl::StrSplit(path, '/')) {
    if (const absl::string_view id = ContainerOfName(name); !id.empty()) container = id;
  }
  return std::string(container);
}

std::string UnitOfCgroup(absl::string_view cgroup) {
  absl::string_view unit;
  for (absl::string_view name : absl::StrSplit(cgroup, '/')) {
    if (absl::ConsumeSuffix(&name, ".service") && !absl::StartsWith(name, "user@")) unit = name;
  }
  return std::string(unit);
}

std::string PodOfCgroup(absl::string_view cgroup) {
  // "podUID" with cgroupfs, and "kubepods-burstable-podUID.slice" with systemd. A static pod's UID
  // has no dashes.
  for (absl::string_view name : absl::StrSplit(cgroup, '/')) {
    absl::ConsumeSuffix(&name, ".slice");
    const size_t at = name.rfind("pod");
    if (at == absl::string_view::npos) continue;
    std::string uid(name.substr(at + 3));
    std::ranges::replace(uid, '_', '-');
    if ((uid.size() == 36 || uid.size() == 32) &&
        uid.find_first_not_of("0123456789abcdef-") == std::string::npos) {
      return uid;
    }
  }
  return "";
}

}  // namespace wideprof
