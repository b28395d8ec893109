// One content of one file that processes have mapped, and how far it has been read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "userspace/profile/profile.h"
#include "userspace/tracker/file_jobs.h"

namespace wideprof {

struct MappedFile : std::enable_shared_from_this<MappedFile> {
  uint32_t id = 0;             // the binary's number in the tables; never reused
  bool has_no_tables = false;  // so frame pointers are all there is
  // The build ID and the hash arrive in the background.
  Binary binary;
  FileClues clues;

  std::optional<FileVersion> version;  // from the first time that it was opened
  int64_t opened_ns = 0;
  int watch = -1;
  int64_t used_ns = 0;

  bool is_building = false;
  bool is_hashing = false;
  bool is_kept = false;  // in the binary cache
  uint32_t builds = 0;

  // Until `retry_ns` it counts as unreadable: for `failed_pid`, or for all if that is 0.
  int64_t retry_ns = 0;
  uint32_t failed_pid = 0;

  bool IsUnreadableFor(uint32_t pid, int64_t now_ns) const {
    return now_ns < retry_ns && (failed_pid == 0 || failed_pid == pid);
  }
};

}  // namespace wideprof
