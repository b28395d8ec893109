#include "userspace/base/durable.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return path.substr(0, std::max<size_t>(slash, 1));
}

// `publish` is rename or link.
absl::StatusOr<bool> Write(const std::string& path, absl::string_view bytes,
                           int (*publish)(const char*, const char*)) {
  const std::string what = absl::StrCat("can't write ", path);
  const std::string unfinished = absl::StrCat(FolderOf(path), "/", kUnfinishedPrefix, UniqueName());
  {
    const Fd file(open(unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660));
    if (!file.valid()) return ErrnoError(what);
    const absl::Cleanup remove = [&] { unlink(unfinished.c_str()); };
    RETURN_IF_ERROR(WithContext(WriteAll(file.get(), bytes), what));
    if (fsync(file.get()) != 0) return ErrnoError(what);
    if (publish(unfinished.c_str(), path.c_str()) != 0) {
      if (errno == EEXIST) return false;
      return ErrnoError(what);
    }
  }
  RETURN_IF_ERROR(SyncPath(FolderOf(path)));
  return true;
}

}  // namespace

absl::Status MakeFolders(const std::string& path) {
  if (PathExists(path)) return absl::OkStatus();
  const std::string parent = FolderOf(path);
  if (parent != path) RETURN_IF_ERROR(MakeFolders(parent));
  if (mkdir(path.c_str(), 0770) != 0 && errno != EEXIST) {
    return ErrnoError(absl::StrCat("can't make the folder ", path));
  }
  return SyncPath(parent);
}

absl::Status SyncPath(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  return fsync(file.get()) == 0 ? absl::OkStatus() : ErrnoError(absl::StrCat("can't write ", path));
}

absl::Status ReplaceFile(const std::string& path, absl::string_view bytes) {
  return Write(path, bytes, rename).status();
}

absl::StatusOr<bool> CreateFile(const std::string& path, absl::string_view bytes) {
  return Write(path, bytes, link);
}

std::string UniqueName() {
  uint64_t number = 0;
  TEMP_FAILURE_RETRY(getrandom(&number, sizeof number, 0));
  return absl::StrCat(absl::Hex(number, absl::kZeroPad16));
}

absl::StatusOr<Fd> LockPath(const std::string& path, int operation) {
  ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDONLY));
  if (TEMP_FAILURE_RETRY(flock(file.get(), operation)) == 0) return file;
  if (errno == EWOULDBLOCK) return Fd();
  return ErrnoError(absl::StrCat("can't lock ", path));
}

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace wideprof
