// Copies of binaries that can't be found at their path later, because they were deleted or ran in
// a container. `record` fills it, and the commands that read dumps look in it. Symbol indexes
// are kept in the same way.
//
//   ASSIGN_OR_RETURN(Fd copy, cache.NewFile());
//   ASSIGN_OR_RETURN(std::string sha256, HashFile(binary, copy.get()));
//   RETURN_IF_ERROR(cache.Keep(copy, sha256));
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/file.h"

namespace wideprof {

// wideprof/binaries under $XDG_CACHE_HOME or ~/.cache. Variables that point into another user's
// folders, as they can under sudo, are ignored. Empty if the effective user has no home.
std::string DefaultBinaryCacheFolder();
// wideprof/indexes, in the same place.
std::string DefaultIndexCacheFolder();

class BinaryCache {
 public:
  explicit BinaryCache(std::string folder, uint64_t limit_bytes = uint64_t{1} << 30)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  // An empty file with no name, which vanishes unless it is kept. Makes the folder, mode 0700.
  absl::StatusOr<Fd> NewFile() const;

  // Gives a file from NewFile its name, then removes the files kept longest ago until the cache is
  // within its limit. Fails for a file that alone is over the limit.
  absl::Status Keep(const Fd& file, absl::string_view sha256) const;

  // Where that content is if it was kept. Empty if `sha256` is no hash, or there is no folder.
  std::string PathOf(absl::string_view sha256) const;

 private:
  void Prune(const std::string& spared_path) const;

  std::string folder_;
  uint64_t limit_bytes_;
};

}  // namespace wideprof
