#include "userspace/symbolize/binary_cache.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"
#include "userspace/elf/content_hash.h"

namespace wideprof {
namespace {

// Judged by the nearest folder that exists, which may also be a shared one of root's, as /tmp is.
bool IsOwnFolder(const char* folder) {
  if (folder == nullptr || folder[0] != '/') return false;
  std::filesystem::path path = folder;
  struct stat status;
  while (stat(path.c_str(), &status) != 0) {
    if (!path.has_relative_path()) return false;
    path = path.parent_path();
  }
  return status.st_uid == geteuid() || (status.st_uid == 0 && eaccess(path.c_str(), W_OK) == 0);
}

std::string InUserCache(absl::string_view name) {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); IsOwnFolder(cache)) {
    return absl::StrCat(cache, "/wideprof/", name);
  }
  const char* home = std::getenv("HOME");
  if (!IsOwnFolder(home)) {
    const passwd* user = getpwuid(geteuid());
    if (user == nullptr) return "";
    home = user->pw_dir;
  }
  return absl::StrCat(home, "/.cache/wideprof/", name);
}

}  // namespace

std::string DefaultBinaryCacheFolder() { return InUserCache("binaries"); }

std::string DefaultIndexCacheFolder() { return InUserCache("indexes"); }

absl::StatusOr<Fd> BinaryCache::NewFile() const {
  if (folder_.empty()) {
    return absl::NotFoundError("there is no folder for copies of binaries: set XDG_CACHE_HOME");
  }
  // A folder that can't be made shows in the error of the open below.
  std::filesystem::path made;
  for (const std::filesystem::path& part : std::filesystem::path(folder_)) {
    mkdir((made /= part).c_str(), 0700);
  }
  return OpenFile(folder_, O_TMPFILE | O_RDWR);
}

absl::Status BinaryCache::Keep(const Fd& file, absl::string_view sha256) const {
  const std::string path = PathOf(sha256);
  if (path.empty()) return absl::DataLossError("a copy of a binary has no valid hash");
  const std::string failure = absl::StrCat("can't keep a copy of a binary in ", folder_);
  struct stat status;
  if (fstat(file.get(), &status) != 0) return ErrnoError(failure);
  if (static_cast<uint64_t>(status.st_size) > limit_bytes_) {
    return absl::OutOfRangeError(
        absl::StrCat(failure, ": it is larger than ", FormatBytes(limit_bytes_)));
  }
  // A copy that is already there may have been cut short by a power loss.
  unlink(path.c_str());
  if (linkat(AT_FDCWD, PathOfDescriptor(file.get()).c_str(), AT_FDCWD, path.c_str(),
             AT_SYMLINK_FOLLOW) != 0 &&
      errno != EEXIST) {
    return ErrnoError(failure);
  }
  Prune(path);
  return absl::OkStatus();
}

std::string BinaryCache::PathOf(absl::string_view sha256) const {
  return IsContentHash(sha256) && !folder_.empty() ? absl::StrCat(folder_, "/", sha256) : "";
}

void BinaryCache::Prune(const std::string& spared_path) const {
  std::vector<std::tuple<int64_t, uint64_t, std::string>> copies;  // time, size, path
  uint64_t total = 0;
  for (const std::string& name : ListFolder(folder_)) {
    std::string path = PathOf(name);
    struct stat status;
    if (path.empty() || lstat(path.c_str(), &status) != 0) continue;
    total += status.st_size;
    copies.emplace_back(ToNanoseconds(status.st_mtim), status.st_size, std::move(path));
  }
  std::sort(copies.begin(), copies.end());
  for (const auto& [time, size, path] : copies) {
    if (total <= limit_bytes_) break;
    if (path != spared_path && unlink(path.c_str()) == 0) total -= size;
  }
}

}  // namespace wideprof
