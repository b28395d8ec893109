#include "userspace/base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

absl::Status BareErrno() { return absl::UnavailableError(std::generic_category().message(errno)); }

}  // namespace

void Fd::Reset(int fd) {
  if (fd_ >= 0) close(fd_);
  fd_ = fd;
}

absl::StatusOr<SharedMemory> SharedMemory::Map(int fd, size_t bytes) {
  const int flags = MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
  if (data == MAP_FAILED) return ErrnoError(absl::StrCat("can't map ", bytes, " bytes"));
  SharedMemory memory;
  memory.data_ = data;
  memory.size_ = bytes;
  return memory;
}

SharedMemory::~SharedMemory() {
  if (data_ != nullptr) munmap(data_, size_);
}

absl::StatusOr<Fd> OpenFile(const std::string& path, int flags, int mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!fd.valid()) return ErrnoError(absl::StrCat("can't open ", path));
  return fd;
}

absl::StatusOr<std::pair<Fd, Fd>> SocketPair(int type) {
  int ends[2];
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0) {
    return ErrnoError("can't make a socket for a child process");
  }
  return std::pair(Fd(ends[0]), Fd(ends[1]));
}

absl::StatusOr<std::string> ReadAll(int fd, size_t max_bytes) {
  std::string content;
  char block[16 << 10];
  while (true) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
    if (got < 0) return BareErrno();
    if (got == 0) return content;
    if (content.size() + got > max_bytes) {
      return absl::OutOfRangeError(absl::StrCat("it is larger than ", max_bytes, " bytes"));
    }
    content.append(block, got);
  }
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  absl::StatusOr<std::string> content = ReadAll(fd.get(), max_bytes);
  if (!content.ok()) return WithContext(content.status(), absl::StrCat("can't read ", path));
  return content;
}

std::string ReadFirstLine(const std::string& path) {
  const std::string content = ReadFile(path, 1 << 20).value_or("");
  return std::string(
      absl::StripAsciiWhitespace(absl::string_view(content).substr(0, content.find('\n'))));
}

std::vector<std::string> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

absl::Status WriteAll(int fd, absl::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t wrote = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (wrote < 0) return BareErrno();
    bytes.remove_prefix(wrote);
  }
  return absl::OkStatus();
}

std::string PathOfDescriptor(int fd) { return absl::StrCat("/proc/self/fd/", fd); }

}  // namespace wideprof
