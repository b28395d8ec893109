// Changes to files that are whole or absent after a crash or a power loss, and locks between
// processes. New files and folders are for their owner and group, as far as the umask allows.
#pragma once

#include <string>

#include "userspace/base/file.h"

namespace wideprof {

// Makes the folder and any parents that are missing.
absl::Status MakeFolders(const std::string& path);

// Flushes a file, or the names in a folder, to the disk.
absl::Status SyncPath(const std::string& path);

// A crash may leave a file beside `path` whose name starts with this.
inline constexpr absl::string_view kUnfinishedPrefix = ".unfinished-";

// Readers see the old content or the new.
absl::Status ReplaceFile(const std::string& path, absl::string_view bytes);
// Leaves a file that exists as it is, and then returns false.
absl::StatusOr<bool> CreateFile(const std::string& path, absl::string_view bytes);

// 16 hex digits that no other call anywhere returns.
std::string UniqueName();

// Locks a file or folder that exists until the descriptor is closed. `operation` is flock's. With
// LOCK_NB, a lock that another holds gives a descriptor that is not valid.
absl::StatusOr<Fd> LockPath(const std::string& path, int operation);

bool PathExists(const std::string& path);

}  // namespace wideprof
