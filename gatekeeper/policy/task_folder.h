// One task's folder in procfs. It stays that task's: once the task is gone every read fails, even
// if another has taken its id.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/file.h"

namespace wideprof {

// The kernel's fixed inode numbers for its first namespaces.
inline constexpr uint32_t kFirstUserNamespace = 0xEFFFFFFD;
inline constexpr uint32_t kFirstPidNamespace = 0xEFFFFFFC;

// From the file "status", which the kernel fills without waiting for the task.
struct TaskStatus {
  std::vector<uint32_t> uids;  // real, effective, saved and filesystem
  std::vector<uint32_t> gids;
  std::vector<uint32_t> ids;  // in our pid namespace, then in each below it, down to the task's
  uint32_t pid = 0;
  uint64_t permitted_capabilities = 0;
  uint64_t effective_capabilities = 0;
};

class TaskFolder {
 public:
  static absl::StatusOr<TaskFolder> Open(uint32_t id);

  absl::StatusOr<Fd> OpenEntry(const char* name) const;
  absl::StatusOr<std::string> Read(const char* name) const;
  absl::StatusOr<TaskStatus> ReadStatus() const;
  int fd() const { return folder_.get(); }

 private:
  explicit TaskFolder(Fd folder) : folder_(std::move(folder)) {}

  Fd folder_;
};

// The inode number of an open file, such as a namespace; 0 if it is not open.
uint32_t InodeOf(int fd);

// The namespace and those that hold it, innermost first, as far as ours.
std::vector<Fd> NamespaceAndAncestors(Fd innermost);

}  // namespace wideprof
