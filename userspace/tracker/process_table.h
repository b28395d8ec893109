// Follows every process's mappings through the kernel's records, which must come in order of time.
// A process that began before them, or was forgotten, is read from procfs when it is first sampled.
#pragma once

#include <deque>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/job_pool.h"
#include "userspace/tracker/file_table.h"
#include "userspace/tracker/process.h"

namespace wideprof {

class ProcessTable {
 public:
  ProcessTable(JobPool& jobs, FileTable& files) : jobs_(jobs), files_(files) {}

  void OnFork(uint32_t pid, uint32_t parent_pid, int64_t time_ns);
  void OnExec(uint32_t pid, int64_t time_ns);
  void OnMap(uint32_t pid, uint32_t tid, const MappedRange& range, absl::string_view path,
             int64_t time_ns);
  // The first thread has ended. Others may go on.
  void OnExit(uint32_t pid, int64_t time_ns);
  // Records from now until `until_ns` may be missing, so nothing known still holds.
  void OnLoss(int64_t until_ns);
  // Every record up to `time_ns` has been given.
  void OnCaughtUp(int64_t time_ns);

  // The process that a sample is of.
  const std::shared_ptr<Process>& Get(uint32_t pid, int64_t time_ns);

  // For a sample with an address that `process` lacks. Returns true if procfs may yet tell: then
  // ask again after any job's progress.
  bool ReadFromProcfs(const std::shared_ptr<Process>& process, uint32_t tid, int64_t sample_ns,
                      bool is_leaf);

 private:
  // What a job read between two times.
  struct Reading {
    std::shared_ptr<Process> process;
    uint32_t tid;
    int64_t begin_ns;
    int64_t end_ns = 0;
    std::vector<Mapping> mappings;
  };

  Process& Replace(uint32_t pid, int64_t time_ns);
  void StartReading(const std::shared_ptr<Process>& process, uint32_t tid);
  void Apply(const Reading& reading);
  void ForgetExited(int64_t now_ns);
  void ForgetIdle();

  JobPool& jobs_;
  FileTable& files_;
  absl::flat_hash_map<uint32_t, std::shared_ptr<Process>> processes_;
  std::deque<std::pair<int64_t, uint32_t>> exits_;  // time and pid
  // Each waits for the records up to its end, which tell whether an exec came first.
  std::deque<std::shared_ptr<Reading>> readings_;
  int64_t lossy_until_ns_ = 0;
  size_t added_since_count_ = 0;  // processes and mappings
};

}  // namespace wideprof
