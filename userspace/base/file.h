// Owned descriptors and memory mappings, and whole-file reads and writes.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

// Closes its descriptor when destroyed.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd&& other) noexcept {
    Reset(other.Release());
    return *this;
  }
  ~Fd() { Reset(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  int Release() { return std::exchange(fd_, -1); }
  void Reset(int fd = -1);

 private:
  int fd_ = -1;
};

// A shared, writable mapping that is unmapped when destroyed.
class SharedMemory {
 public:
  // Maps the first `bytes` of `fd`, or fresh zeroed memory if `fd` is -1.
  static absl::StatusOr<SharedMemory> Map(int fd, size_t bytes);

  SharedMemory() = default;
  SharedMemory(SharedMemory&& other) noexcept { *this = std::move(other); }
  SharedMemory& operator=(SharedMemory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~SharedMemory();

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  size_t size() const { return size_; }

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
};

// open(2) with O_CLOEXEC. The error is "can't open PATH: cause".
absl::StatusOr<Fd> OpenFile(const std::string& path, int flags, int mode = 0600);

// Two connected Unix sockets, such as of SOCK_STREAM.
absl::StatusOr<std::pair<Fd, Fd>> SocketPair(int type);

// Reads to the end, and fails once there are more than `max_bytes`.
absl::StatusOr<std::string> ReadAll(int fd, size_t max_bytes);
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes = 64 << 20);

// The first line of a small file of procfs or sysfs, trimmed; empty if it can't be read.
std::string ReadFirstLine(const std::string& path);

// The names in a folder, in no order; empty if it can't be read.
std::vector<std::string> ListFolder(const std::string& path);

// The error's message is the bare cause, such as "No space left on device".
absl::Status WriteAll(int fd, absl::string_view bytes);

// The name under /proc through which `fd` can be opened or linked again.
std::string PathOfDescriptor(int fd);

}  // namespace wideprof
