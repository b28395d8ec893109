#include "userspace/cli/dump_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace wideprof {

std::optional<std::pair<uid_t, gid_t>> SudoCaller() {
  uid_t uid = 0;
  gid_t gid = 0;
  if (geteuid() == 0 && absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("SUDO_UID")), &uid) &&
      absl::SimpleAtoi(absl::NullSafeStringView(std::getenv("SUDO_GID")), &gid)) {
    return std::pair(uid, gid);
  }
  return std::nullopt;
}

absl::StatusOr<DumpFile> DumpFile::Create(const std::string& path) {
  DumpFile file;
  file.path_ = path;
  if (path == "-") {
    if (isatty(STDOUT_FILENO) != 0) {
      return absl::InvalidArgumentError("-o -: a dump is binary. Redirect it to a file or a pipe");
    }
    file.fd_.Reset(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    return file;
  }
  if (IsStream(path)) {
    ASSIGN_OR_RETURN(file.fd_, OpenFile(path, O_WRONLY));
    return file;
  }
  file.moved_older_ = std::rename(path.c_str(), (path + ".old").c_str()) == 0;
  if (!file.moved_older_ && errno != ENOENT) {
    return ErrnoError(absl::StrCat("can't keep the older ", path, " as ", path, ".old"));
  }
  absl::StatusOr<Fd> fd = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL);
  if (!fd.ok()) {
    file.Abandon();
    return fd.status();
  }
  file.fd_ = *std::move(fd);
  file.is_new_ = true;
  // So that `sudo wideprof record` can be followed by a plain `wideprof report`. Not every
  // filesystem has owners.
  if (const auto caller = SudoCaller())
    std::ignore = fchown(file.fd_.get(), caller->first, caller->second);
  return file;
}

bool DumpFile::IsStream(const std::string& path) {
  struct stat status{};
  const bool is_special = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  // /dev/stdout may lead to a regular file, and is not ours to rename.
  return is_special || path == "-" || path == "/dev/stdout" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/");
}

absl::Status DumpFile::Sync() const {
  return fsync(fd_.get()) == 0 ? absl::OkStatus() : ErrnoError(absl::StrCat("can't write ", path_));
}

absl::Status DumpFile::Append(absl::string_view bytes) {
  RETURN_IF_ERROR(WithContext(WriteAll(fd_.get(), bytes), absl::StrCat("can't write ", path_)));
  size_ += bytes.size();
  return absl::OkStatus();
}

void DumpFile::Abandon() {
  if (is_new_) unlink(path_.c_str());
  if (moved_older_) std::rename((path_ + ".old").c_str(), path_.c_str());
}

}  // namespace wideprof
