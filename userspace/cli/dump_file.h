// The file that `record` writes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "userspace/base/file.h"

namespace wideprof {

// Who ran us through sudo, if we are root.
std::optional<std::pair<uid_t, gid_t>> SudoCaller();

class DumpFile {
 public:
  // Makes a new file, mode 0600, and keeps an older one as PATH.old. "-" is standard output, and a
  // pipe or a device is written to as it is.
  static absl::StatusOr<DumpFile> Create(const std::string& path);

  static bool IsStream(const std::string& path);

  absl::Status Append(absl::string_view bytes);
  absl::Status Sync() const;

  // Removes the file, which holds nothing of value, and puts the older one back.
  void Abandon();

  uint64_t size() const { return size_; }

 private:
  DumpFile() = default;

  std::string path_;
  Fd fd_;
  uint64_t size_ = 0;
  bool is_new_ = false;
  bool moved_older_ = false;
};

}  // namespace wideprof
