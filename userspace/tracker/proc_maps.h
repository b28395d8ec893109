// Reads /proc/PID/maps. A process can make that block, so only jobs do it.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace wideprof {

// How the kernel names a mapped file. On overlayfs and btrfs it is not what stat says.
struct FileKey {
  uint64_t device = 0;
  uint64_t inode = 0;  // 0 if there is no file
  bool operator==(const FileKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const FileKey& key) {
    return Hash::combine(std::move(hash), key.device, key.inode);
  }
};

// A mapping as the kernel reports it, in a record or in procfs.
struct MappedRange {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  FileKey key;
  uint64_t generation = 0;  // of the inode; 0 if unknown
};

using MappingVisitor =
    absl::FunctionRef<void(const MappedRange& range, bool executable, absl::string_view path)>;

void ParseProcMaps(absl::string_view text, MappingVisitor visit);

// Takes any thread of the process, since the first may have exited. False if it is gone.
bool ReadProcMaps(uint32_t tid, MappingVisitor visit);

}  // namespace wideprof
