// Files one ELF file in a symbol store (store.h).
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "userspace/symbolize/index_cache.h"
#include "userspace/symbolize/inspection.h"
#include "userspace/symbolize/store.h"

namespace wideprof {

class StoreWriter {
 public:
  struct Bytes {
    std::string name;
    int fd;
    uint64_t position;
    uint64_t size;
    mode_t mode;
  };

  StoreWriter(const std::string& folder, JobRunner& runner, const AddOptions& options)
      : folder_(folder), runner_(runner), options_(options) {}

  // Makes the store if need be.
  absl::Status Open();

  // An empty file with no name, on the store's filesystem.
  absl::StatusOr<Fd> NewFile(mode_t mode) const;

  // Gives nothing for a file that no binary can be matched to, such as an object file.
  absl::StatusOr<std::optional<AddedFile>> Add(const Bytes& bytes);

 private:
  absl::StatusOr<Fd> Copy(const Bytes& bytes) const;
  absl::StatusOr<IndexFile> IndexOf(const FileFacts& facts) const;
  absl::StatusOr<bool> IsBetter(const FileFacts& facts, const std::string& than_path) const;
  absl::Status File(const Fd& copy, const FileFacts& facts, AddedFile& added) const;
  absl::Status AddSources(const FileFacts& facts, mode_t mode, AddedFile& added) const;

  const std::string& folder_;
  JobRunner& runner_;
  const AddOptions& options_;
  Fd marker_;
};

}  // namespace wideprof
