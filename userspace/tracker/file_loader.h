// Has jobs read mapped files on demand: their unwind tables into the store, and their identity.
#pragma once

#include <deque>
#include <memory>

#include "userspace/base/job_pool.h"
#include "userspace/symbolize/binary_cache.h"
#include "userspace/tracker/file_table.h"
#include "userspace/tracker/process.h"
#include "userspace/unwind/table_store.h"

namespace wideprof {

class FileLoader {
 public:
  // Binaries that are not at their path are copied to `cache`. Hashes have a pool of their own, so
  // that large files can't keep tables waiting. All must outlive this.
  FileLoader(JobPool& table_jobs, JobPool& hash_jobs, FileTable& files, TableStore& store,
             const BinaryCache& cache);

  // Starts to load the rules around `offset`, unless that has to wait for another job. The caller
  // asks again, after any job's progress, until they are there or the file is unreadable.
  void Load(const Mapping& mapping, uint64_t offset, const Process& process, uint32_t tid);

 private:
  struct Attempt;

  void Hash(MappedFile& file);
  void StartWaitingHashes();
  // Takes a job's first reply, and returns false for the others.
  bool TakeOpenReply(Attempt& attempt, absl::string_view reply);
  void TakeChunkReply(Attempt& attempt, absl::string_view reply);
  void TakeHashReply(Attempt& attempt, absl::string_view reply);
  void EndLoad(const Attempt& attempt);

  JobPool& table_jobs_;
  JobPool& hash_jobs_;
  FileTable& files_;
  TableStore& store_;
  const BinaryCache& cache_;
  std::deque<std::shared_ptr<MappedFile>> waiting_hashes_;
};

}  // namespace wideprof
