#include "userspace/sampler/cgroups.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/base/file.h"
#include "userspace/profile/target_request.h"

namespace wideprof {
namespace {

using Words = std::vector<absl::string_view>;

std::string Unescaped(absl::string_view field) {
  std::string text;
  absl::CUnescape(field, &text);
  return text;
}

// The number that /proc/self/cgroup gives the v1 hierarchy with one of these mount options.
uint32_t HierarchyWith(const Words& options, absl::string_view own) {
  for (const absl::string_view line : absl::StrSplit(own, '\n')) {
    const Words fields = absl::StrSplit(line, ':');
    uint32_t hierarchy = 0;
    if (fields.size() >= 3 && absl::SimpleAtoi(fields[0], &hierarchy) &&
        std::ranges::count(options, fields[1].substr(0, fields[1].find(','))) != 0) {
      return hierarchy;
    }
  }
  return 0;
}

std::optional<Cgroup> CgroupAt(const CgroupMount& mount, const std::string& folder) {
  struct stat status{};
  struct stat mounted{};
  if (stat(folder.c_str(), &status) != 0 || stat(mount.folder.c_str(), &mounted) != 0 ||
      !S_ISDIR(status.st_mode) || status.st_dev != mounted.st_dev) {
    return std::nullopt;
  }
  return Cgroup{absl::StrCat(absl::StripSuffix(mount.root, "/"),
                             absl::StripSuffix(absl::StripPrefix(folder, mount.folder), "/")),
                mount.hierarchy, status.st_ino};
}

// The one outermost cgroup whose name `matches`, in the first hierarchy that has any.
absl::StatusOr<Cgroup> Search(const std::string& what,
                              absl::FunctionRef<bool(const std::string&)> matches) {
  namespace fs = std::filesystem;
  for (const CgroupMount& mount : CgroupMounts()) {
    std::vector<Cgroup> found;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(mount.folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (!entry->is_directory(error) || !matches(entry->path().filename())) continue;
      entry.disable_recursion_pending();
      if (auto cgroup = CgroupAt(mount, entry->path())) found.push_back(*std::move(cgroup));
    }
    if (found.size() == 1) return found[0];
    if (found.size() > 1) {
      return absl::FailedPreconditionError(absl::StrCat(what, " could be ", found[0].path, " or ",
                                                        found[1].path, ". Name one with --cgroup"));
    }
  }
  return absl::NotFoundError(absl::StrCat(what, " is not running: no cgroup has that name"));
}

}  // namespace

std::vector<CgroupMount> ParseCgroupMounts(absl::string_view mountinfo, absl::string_view own) {
  std::vector<CgroupMount> mounts;
  // ID PARENT DEVICE ROOT FOLDER OPTIONS [TAGS...] - TYPE SOURCE OPTIONS
  for (const absl::string_view line : absl::StrSplit(mountinfo, '\n')) {
    const std::pair<absl::string_view, absl::string_view> halves = absl::StrSplit(line, " - ");
    const Words mount = absl::StrSplit(halves.first, ' ');
    const Words filesystem = absl::StrSplit(halves.second, ' ');
    if (mount.size() < 5 || filesystem.size() < 3) continue;
    const Words options = absl::StrSplit(filesystem[2], ',');
    const uint32_t hierarchy = filesystem[0] == "cgroup" ? HierarchyWith(options, own) : 0;
    if (hierarchy == 0 && filesystem[0] != "cgroup2") continue;
    const auto has = [&options](absl::string_view name) {
      return std::ranges::count(options, name) != 0;
    };
    const int rank = hierarchy == 0 ? 0 : has("name=systemd") ? 1 : has("cpuacct") ? 2 : 3;
    mounts.push_back({Unescaped(mount[4]), Unescaped(mount[3]), hierarchy, rank});
  }
  std::ranges::stable_sort(mounts, {}, &CgroupMount::rank);
  return mounts;
}

std::vector<CgroupMount> CgroupMounts() {
  return ParseCgroupMounts(ReadFile("/proc/self/mountinfo").value_or(""),
                           ReadFile("/proc/self/cgroup").value_or(""));
}

absl::StatusOr<Cgroup> FindCgroup(const std::string& path) {
  // The daemon does this for its clients, so nothing outside the cgroup filesystems is looked at.
  if (absl::StrContains(absl::StrCat("/", path, "/"), "/../")) {
    return absl::InvalidArgumentError(absl::StrCat("the cgroup ", path, " has \"..\" in its path"));
  }
  const std::vector<CgroupMount> mounts = CgroupMounts();
  for (const CgroupMount& mount : mounts) {
    if (!IsWithinCgroup(path, mount.folder)) continue;
    if (auto cgroup = CgroupAt(mount, path)) return *cgroup;
  }
  for (const CgroupMount& mount : mounts) {
    const absl::string_view below = mount.root == "/" ? path : absl::StripPrefix(path, mount.root);
    const std::string folder = absl::StrCat(mount.folder, "/", absl::StripPrefix(below, "/"));
    if (auto cgroup = CgroupAt(mount, folder)) return *cgroup;
  }
  return absl::NotFoundError(absl::StrCat(
      "there is no cgroup ", path, ". Give a path as /proc/PID/cgroup shows it, or its folder"));
}

absl::StatusOr<Cgroup> FindUnitCgroup(const std::string& unit) {
  return Search(absl::StrCat("unit ", unit),
                [&unit](const std::string& name) { return IsCgroupOfUnit(name, unit); });
}

absl::StatusOr<Cgroup> FindContainerCgroup(const std::string& id) {
  return Search(absl::StrCat("container ", id), [&id](const std::string& name) {
    return !id.empty() && absl::StartsWithIgnoreCase(ContainerOfName(name), id);
  });
}

std::string CgroupPathOfNames(absl::string_view names) {
  if (names.empty()) return "";
  std::string path;
  for (const absl::string_view name : absl::StrSplit(names, '\0', absl::SkipEmpty())) {
    path = absl::StrCat("/", name, path);
  }
  return path.empty() ? "/" : path;
}

}  // namespace wideprof
