#include "userspace/fleet/query/result_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/durable.h"
#include "userspace/elf/content_hash.h"

namespace wideprof::fleet {
namespace {

// In memory, and again on disk.
constexpr size_t kMaxEntries = 1000;
constexpr size_t kMaxBytes = 128 << 20;
constexpr size_t kMaxResultBytes = 16 << 20;

}  // namespace

std::shared_ptr<const std::string> ResultCache::Find(absl::string_view key) {
  const std::string name = HashBytes(key);
  {
    const std::lock_guard lock(mutex_);
    if (const auto entry = held_.find(name); entry != held_.end()) {
      entry->second.last_use = ++uses_;
      return entry->second.result;
    }
  }
  const std::string path = absl::StrCat(folder_, "/", name);
  absl::StatusOr<std::string> result = ReadFile(path, kMaxResultBytes);
  if (!result.ok()) return nullptr;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return Hold(name, *std::move(result));
}

void ResultCache::Keep(absl::string_view key, std::string result) {
  if (result.size() > kMaxResultBytes) return;
  const std::string name = HashBytes(key);
  if (MakeFolders(folder_).ok() && ReplaceFile(absl::StrCat(folder_, "/", name), result).ok())
    TrimFolder();
  Hold(name, std::move(result));
}

std::shared_ptr<const std::string> ResultCache::Hold(const std::string& name, std::string result) {
  auto shared = std::make_shared<const std::string>(std::move(result));
  const std::lock_guard lock(mutex_);
  Entry& entry = held_[name];
  held_bytes_ += shared->size() - (entry.result == nullptr ? 0 : entry.result->size());
  entry = {shared, ++uses_};
  while (held_.size() > kMaxEntries || held_bytes_ > kMaxBytes) {
    const auto oldest = std::min_element(
        held_.begin(), held_.end(),
        [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; });
    held_bytes_ -= oldest->second.result->size();
    held_.erase(oldest);
  }
  return shared;
}

void ResultCache::TrimFolder() const {
  std::vector<std::tuple<int64_t, size_t, std::string>> files;
  for (const std::string& name : ListFolder(folder_)) {
    std::string path = absl::StrCat(folder_, "/", name);
    struct stat status;
    if (stat(path.c_str(), &status) == 0)
      files.emplace_back(ToNanoseconds(status.st_mtim), status.st_size, std::move(path));
  }
  std::ranges::sort(files, std::greater());
  size_t count = 0;
  size_t total = 0;
  for (const auto& [time, bytes, path] : files) {
    total += bytes;
    if (++count > kMaxEntries || total > kMaxBytes) unlink(path.c_str());
  }
}

}  // namespace wideprof::fleet
