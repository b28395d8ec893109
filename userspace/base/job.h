// Runs work on untrusted files in short-lived child processes, so that a file that hangs, crashes
// or swells its reader costs that one job and nothing else.
//
//   void CountSymbols(JobContext& job) {             // runs in the child
//     Fd file = OpenNamedFile(job.request());        // with the caller's privileges
//     job.Confine();                                 // before the first byte is parsed
//     job.Reply(...);
//   }
//   ASSIGN_OR_RETURN(Job job, runner.Run(CountSymbols, path, {}, 10 * kSecondNs));
//   ...poll job.fd(), then job.Receive(...)
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "userspace/base/confine.h"
#include "userspace/base/file.h"

namespace wideprof {

inline constexpr size_t kMaxJobReplyBytes = 4 << 20;

// The child's view of its job.
class JobContext {
 public:
  JobContext(Fd socket, std::string request, std::vector<Fd> files, JobKind kind = JobKind::kFiles)
      : socket_(std::move(socket)),
        request_(std::move(request)),
        files_(std::move(files)),
        kind_(kind) {}

  absl::string_view request() const { return request_; }
  std::vector<Fd>& files() { return files_; }

  // Gives up every privilege for good. From here the job can compute, allocate up to
  // `max_heap_bytes`, and read and write the descriptors that it has; it can't open a file.
  // Ends the job if that can't be done.
  void Confine(uint64_t max_heap_bytes = 256 << 20);

  // Sends a message of at most kMaxJobReplyBytes. Ends the job if nobody listens any more.
  void Reply(absl::string_view message);

 private:
  Fd socket_;
  std::string request_;
  std::vector<Fd> files_;
  JobKind kind_;
};

using JobFunction = void (*)(JobContext&);

// The caller's view of a job. Destroying it abandons the job.
class Job {
 public:
  enum class State { kRunning, kDone, kFailed };

  Job(Fd socket, int64_t deadline_ns) : socket_(std::move(socket)), deadline_ns_(deadline_ns) {}

  // Readable when Receive has something to do.
  int fd() const { return socket_.get(); }
  // On MonotonicNs's clock.
  int64_t deadline_ns() const { return deadline_ns_; }

  // Passes on the replies that have arrived, and never blocks. They are as untrusted as the files
  // that the job read. kFailed: the job crashed, or is past its deadline.
  State Receive(absl::FunctionRef<void(absl::string_view)> on_reply);
  // Receives to the end, and returns whether the job succeeded.
  bool Wait(absl::FunctionRef<void(absl::string_view)> on_reply);

 private:
  Fd socket_;
  int64_t deadline_ns_;
  std::string inbox_;
};

// Owns a small server process that forks the jobs. They are copies of this process as it was at
// Start, so start it early: before there are threads, secrets or much memory.
class JobRunner {
 public:
  // The server first runs `prepare`, if there is one, and ends if that fails.
  static absl::StatusOr<std::unique_ptr<JobRunner>> Start(bool (*prepare)() = nullptr);
  // Kills the jobs that still run.
  ~JobRunner();

  // Starts `function` in a new process, with copies of up to four `files`. It is killed after
  // `time_limit_ns`. Several threads may call this at once.
  absl::StatusOr<Job> Run(JobFunction function, absl::string_view request,
                          absl::Span<const int> files, int64_t time_limit_ns,
                          JobKind kind = JobKind::kFiles);

  // User and system time of the server and of the jobs that have ended.
  int64_t CpuTimeNs() const;

 private:
  JobRunner() = default;

  Fd socket_;
  pid_t server_ = -1;
  SharedMemory cpu_time_;
};

}  // namespace wideprof
