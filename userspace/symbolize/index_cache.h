// Indexes that are kept between runs. A kept file is the index, then a record of where its inputs
// were looked for, then that record's size.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/symbolize/binary_cache.h"
#include "userspace/symbolize/naming_job.h"
#include "userspace/symbolize/sources.h"

namespace wideprof {

struct IndexFile {
  OpenIndex index() const { return {file.get(), bytes}; }

  Fd file;
  uint64_t bytes = 0;  // of the index alone
  SymbolStatus status;
  Freshness looked;
  std::vector<uint64_t> inputs;  // the signatures of the files that it was built from
  void Fields(auto visit) { visit(bytes, status, looked, inputs); }
};

// An empty file that is never kept.
absl::StatusOr<Fd> NewFileInMemory();

class IndexCache {
 public:
  // The place of `binary`'s index in `folder`, which may be empty or read-only: then none is kept.
  IndexCache(const std::string& folder, const Binary& binary);

  std::optional<IndexFile> Open() const;

  absl::StatusOr<Fd> NewFile() const;
  // Takes a file from NewFile. Failing costs only the next run's time.
  void Keep(const IndexFile& index) const;
  // Takes a file from Open, whose record has changed.
  void KeepAgain(const IndexFile& index) const;

 private:
  const BinaryCache files_;
  const std::string key_;
};

}  // namespace wideprof
