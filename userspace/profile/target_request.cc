#include "userspace/profile/target_request.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace wideprof {

bool IsWithinCgroup(absl::string_view path, absl::string_view ancestor) {
  return !path.empty() && absl::ConsumePrefix(&path, absl::StripSuffix(ancestor, "/")) &&
         (path.empty() || path[0] == '/');
}

bool IsCgroupOfUnit(absl::string_view name, absl::string_view unit) {
  return absl::ConsumePrefix(&name, unit) &&
         (name == ".service" || (name.empty() && absl::StrContains(unit, ".")));
}

std::string TargetRequest::Describe() const {
  std::vector<std::string> words;
  if (!pids.empty()) {
    words.push_back(absl::StrCat("pid ", absl::StrJoin(pids, ", "), " and descendants"));
  }
  if (tid) words.push_back(absl::StrCat("thread ", *tid));
  if (uid) words.push_back(absl::StrCat("uid ", *uid));
  if (!cgroup.empty()) words.push_back(absl::StrCat("cgroup ", cgroup));
  if (!unit.empty()) words.push_back(absl::StrCat("unit ", unit));
  if (!container.empty()) words.push_back(absl::StrCat("container ", container));
  if (!cpus.empty()) words.push_back(absl::StrCat("CPU ", absl::StrJoin(cpus, ",")));
  return absl::StrJoin(words, ", ");
}

bool TargetRequest::Matches(const Thread& thread) const {
  const auto is_in_unit = [&] {
    const std::vector<absl::string_view> names = absl::StrSplit(thread.cgroup, '/');
    return std::ranges::any_of(names, [this](auto name) { return IsCgroupOfUnit(name, unit); });
  };
  return (pids.empty() || std::ranges::count(pids, thread.pid) != 0) &&
         (!tid || thread.tid == *tid) && (!uid || (thread.owner && thread.owner->uid == *uid)) &&
         (cgroup.empty() || IsWithinCgroup(thread.cgroup, cgroup)) &&
         (unit.empty() || is_in_unit()) && absl::StartsWithIgnoreCase(thread.container, container);
}

bool TargetRequest::MatchesCpu(int cpu) const {
  return cpus.empty() || std::ranges::binary_search(cpus, cpu);
}

}  // namespace wideprof
