#include "userspace/tracker/file_table.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/strip.h"
#include "bpf/abi.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

constexpr size_t kMaxUnmappedFiles = 2048;
// How long a file that could not be watched is taken to be unchanged.
constexpr int64_t kUnwatchedLifetimeNs = kSecondNs;

std::shared_ptr<MappedFile> NewSpecialFile(uint32_t id, Binary::Kind kind, const char* name) {
  auto file = std::make_shared<MappedFile>();
  file->id = id;
  file->binary = {.kind = kind, .path = name};
  return file;
}

bool CanServe(const MappedFile& file, const MappedRange& range, int64_t time_ns) {
  if (range.generation != 0 && file.clues.generation != 0 &&
      range.generation != file.clues.generation) {
    return false;
  }
  return !file.version || file.watch >= 0 || time_ns < file.opened_ns + kUnwatchedLifetimeNs;
}

}  // namespace

absl::StatusOr<std::unique_ptr<FileTable>> FileTable::Create(EventLoop& loop) {
  std::unique_ptr<FileTable> table(new FileTable);
  table->inotify_.Reset(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!table->inotify_.valid()) {
    return ErrnoError("can't watch binaries for changes (see fs.inotify.max_user_instances)");
  }
  ASSIGN_OR_RETURN(
      table->inotify_watch_,
      loop.WatchReadable(table->inotify_.get(), [table = table.get()] { table->ReadChanges(); }));
  table->anonymous_ = NewSpecialFile(WP_BINARY_ANONYMOUS, Binary::Kind::kAnonymous, "[anon]");
  table->anonymous_->has_no_tables = true;
  table->vdso_ = NewSpecialFile(WP_BINARY_VDSO, Binary::Kind::kVdso, "[vdso]");
  table->next_id_ = WP_BINARY_FIRST_FILE;
  return table;
}

std::shared_ptr<MappedFile> FileTable::Resolve(const MappedRange& range, absl::string_view path,
                                               uint32_t tid, int64_t time_ns) {
  // A 32-bit process has another vDSO, below 4 GiB.
  if (range.key.inode == 0) return path == "[vdso]" && range.start >> 32 != 0 ? vdso_ : anonymous_;
  path = absl::StripSuffix(path, " (deleted)");
  auto found = files_.find(std::pair(range.key, path));
  if (found == files_.end() || !CanServe(*found->second, range, time_ns)) {
    if (found != files_.end()) Retire(*found->second);
    const std::shared_ptr<MappedFile> file = NewFile(range, path);
    found = files_.try_emplace({range.key, file->binary.path}, file).first;
  }
  MappedFile& file = *found->second;
  file.used_ns = time_ns;
  file.clues.tids[1] = tid;
  if (file.clues.generation == 0) file.clues.generation = range.generation;
  return found->second;
}

std::shared_ptr<MappedFile> FileTable::NewFile(const MappedRange& range, absl::string_view path) {
  auto file = std::make_shared<MappedFile>();
  // Half a billion files in, stacks come out broken rather than wrong.
  if (next_id_ + 1 == WP_BINARY_LIMIT) file->retry_ns = INT64_MAX;
  file->id = next_id_;
  next_id_ = std::min<uint32_t>(next_id_ + 1, WP_BINARY_LIMIT - 1);
  file->binary.path = std::string(path);
  file->clues.key = range.key;
  return file;
}

bool FileTable::IsCurrent(const MappedFile& file) const {
  const auto found = files_.find({file.clues.key, file.binary.path});
  return found != files_.end() && found->second.get() == &file;
}

void FileTable::Retire(MappedFile& file) {
  if (const int watch = std::exchange(file.watch, -1); watch >= 0) {
    std::erase(watched_[watch], &file);
    if (watched_[watch].empty()) {
      inotify_rm_watch(inotify_.get(), watch);
      watched_.erase(watch);
    }
  }
  if (IsCurrent(file)) files_.erase(files_.find({file.clues.key, file.binary.path}));
}

bool FileTable::NoteOpened(MappedFile& file, const OpenReply& reply) {
  if (!file.version) {
    file.version = reply.version;
    file.binary.size = reply.version.size;
    file.opened_ns = MonotonicNs();
  }
  const bool same = *file.version == reply.version;
  if (!same) Retire(file);
  if (reply.watch < 0) return same;
  const bool is_claimed = watched_.contains(reply.watch);
  if (file.watch < 0 && IsCurrent(file) && (is_claimed || reply.watch > last_unclaimed_watch_)) {
    file.watch = reply.watch;
    watched_[file.watch].push_back(&file);
  } else if (!is_claimed) {
    inotify_rm_watch(inotify_.get(), reply.watch);
  }
  return same;
}

void FileTable::ReadChanges() {
  alignas(inotify_event) char events[4096];
  const ssize_t size = read(inotify_.get(), events, sizeof events);
  for (ssize_t at = 0; at < size;) {
    const auto& event = *reinterpret_cast<const inotify_event*>(events + at);
    at += sizeof event + event.len;
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      while (!watched_.empty()) Retire(*watched_.begin()->second.front());
      continue;
    }
    const auto found = watched_.find(event.wd);
    const bool moved = (event.mask & ~(IN_ATTRIB | IN_MOVE_SELF)) == 0;
    if (found == watched_.end()) {
      if (!moved) last_unclaimed_watch_ = std::max(last_unclaimed_watch_, event.wd);
      continue;
    }
    for (MappedFile* file : std::vector(found->second)) moved ? on_moved_(*file) : Retire(*file);
  }
}

void FileTable::Trim() {
  if (files_.size() < trim_size_ + kMaxUnmappedFiles) return;
  std::vector<MappedFile*> unmapped;
  for (const auto& [key, file] : files_) {
    if (file.use_count() == 1) unmapped.push_back(file.get());
  }
  std::ranges::sort(unmapped, {}, &MappedFile::used_ns);
  unmapped.resize(unmapped.size() - std::min(unmapped.size(), kMaxUnmappedFiles / 2));
  for (MappedFile* file : unmapped) Retire(*file);
  trim_size_ = files_.size();
}

}  // namespace wideprof
