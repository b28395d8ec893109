#include "userspace/counters/throttling.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/file.h"
#include "userspace/sampler/kernel_totals.h"

namespace wideprof {

ThrottlingReader::ThrottlingReader(const std::vector<CgroupMount>& mounts,
                                   std::optional<std::string> only)
    : only_(std::move(only)) {
  // v2 comes first, and has the cpu controller unless a v1 hierarchy does.
  for (const CgroupMount& mount : mounts) {
    if ((mount.hierarchy == 0 && !mount_) ||
        access((mount.folder + "/cpu.cfs_quota_us").c_str(), F_OK) == 0) {
      mount_ = mount;
    }
  }
  if (mount_ && mount_->root == "/") mount_->root.clear();
}

std::vector<std::string> ThrottlingReader::ListFolders() const {
  if (!mount_) return {};
  if (only_) return {absl::StrCat(mount_->folder, absl::StripPrefix(*only_, mount_->root))};
  std::vector<std::string> folders = {mount_->folder};
  // One folder at a time, since a recursive walk would end at the first that has just been removed.
  for (size_t next = 0; next < folders.size(); ++next) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folders[next], error), end;
         !error && entry != end; entry.increment(error)) {
      if (std::error_code gone; entry->is_directory(gone)) folders.push_back(entry->path());
    }
  }
  return folders;
}

std::map<std::string, Throttling> ThrottlingReader::Take() {
  std::map<std::string, Throttling> changes;
  std::map<std::string, Seen> seen;
  for (const std::string& folder : ListFolders()) {
    const std::string text = ReadFile(folder + "/cpu.stat").value_or("");
    const Throttling now = {
        NumberAfter(text, "nr_periods"), NumberAfter(text, "nr_throttled"),
        NumberAfter(text, "throttled_time") + 1000 * NumberAfter(text, "throttled_usec")};
    struct stat status{};
    if (now.periods == 0 || stat(folder.c_str(), &status) != 0) continue;
    std::string path = absl::StrCat(mount_->root, absl::StripPrefix(folder, mount_->folder));
    if (path.empty()) path.push_back('/');
    const Seen& last = seen_[path];
    // Switching the controller off and on again also starts from 0.
    const bool goes_on = last.inode == status.st_ino && last.totals.periods <= now.periods;
    const Throttling before = goes_on ? last.totals : Throttling();
    if (now != before) {
      changes[path] = {now.periods - before.periods,
                       now.throttled_periods - before.throttled_periods,
                       now.throttled_ns - before.throttled_ns};
    }
    seen[path] = {status.st_ino, now};
  }
  seen_ = std::move(seen);
  return changes;
}

}  // namespace wideprof
