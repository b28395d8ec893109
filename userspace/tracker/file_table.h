// Knows which content a mapping has, without a system call for each one. An inode is watched from
// when it is first read; once it is written or deleted, new mappings of it get a new MappedFile.
#pragma once

#include <functional>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/event_loop.h"
#include "userspace/tracker/mapped_file.h"

namespace wideprof {

class FileTable {
 public:
  static absl::StatusOr<std::unique_ptr<FileTable>> Create(EventLoop& loop);

  // The file behind a mapping that `tid` made at `time_ns`.
  std::shared_ptr<MappedFile> Resolve(const MappedRange& range, absl::string_view path,
                                      uint32_t tid, int64_t time_ns);

  // Takes note of a job's opening of the file. Returns false if it found other content.
  bool NoteOpened(MappedFile& file, const OpenReply& reply);

  // Called for a file that was unlinked, renamed or had its attributes changed.
  void set_on_moved(std::function<void(MappedFile&)> callback) { on_moved_ = std::move(callback); }

  // Forgets files that nothing maps, once there are many.
  void Trim();

  int inotify_fd() const { return inotify_.get(); }
  size_t size() const { return files_.size(); }

 private:
  FileTable() = default;

  std::shared_ptr<MappedFile> NewFile(const MappedRange& range, absl::string_view path);
  void ReadChanges();
  bool IsCurrent(const MappedFile& file) const;
  void Retire(MappedFile& file);

  Fd inotify_;
  EventLoop::Watch inotify_watch_;
  std::function<void(MappedFile&)> on_moved_;
  std::shared_ptr<MappedFile> anonymous_;
  std::shared_ptr<MappedFile> vdso_;
  // By path too: one user's name for a file is none of another's business.
  absl::flat_hash_map<std::pair<FileKey, absl::string_view>, std::shared_ptr<MappedFile>> files_;
  absl::flat_hash_map<int, std::vector<MappedFile*>> watched_;  // all are in files_
  // A job's watch can fire before its reply is read. Watch numbers only grow.
  int last_unclaimed_watch_ = -1;
  uint32_t next_id_ = 0;
  size_t trim_size_ = 0;
};

}  // namespace wideprof
