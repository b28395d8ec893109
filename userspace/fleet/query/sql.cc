#include "userspace/fleet/query/sql.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "userspace/base/byte_reader.h"
#include "userspace/base/byte_writer.h"
#include "userspace/base/parallel.h"
#include "userspace/base/units.h"
#include "userspace/fleet/query/confine_reader.h"
#include "userspace/fleet/query/encoding.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxSqlBytes = 1 << 20;

absl::StatusOr<SqlResult> ConfineAndSelect(JobContext& job) {
  ByteReader request(job.request());
  const std::string store(request.ReadText());
  const std::string sql(request.ReadText());
  const SqlLimits limits = {.memory_bytes = request.ReadUnsigned(),
                            .max_rows = request.ReadUnsigned(),
                            .max_result_bytes = request.ReadUnsigned()};
  ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Take(store));
  // DuckDB would list the folders above one with * or [ in its name, which the job can't.
  RETURN_IF_ERROR(snapshot.Enter());
  // Times are in UTC, so now() must be too.
  setenv("TZ", "UTC", 1);
  RETURN_IF_ERROR(LoadDuckDb().status());
  setpriority(PRIO_PROCESS, 0, 10);
  // DuckDB keeps to its limit only roughly. Dictionaries, results and threads' stacks come on top.
  const uint64_t heap_bytes = limits.memory_bytes * 3 / 2 + 8 * limits.max_result_bytes +
                              (uint64_t{3} << 29) + (UsableCpus() << 26);
  RETURN_IF_ERROR(ConfineToReading(snapshot.store() + "/tables", heap_bytes));
  // The caller closes its end when it has lost interest.
  std::thread([leash = job.files()[0].get()] {
    char nothing = 0;
    TEMP_FAILURE_RETRY(read(leash, &nothing, 1));
    _exit(1);
  }).detach();
  return Select(snapshot, sql, limits);
}

// Replies with a status code, and then the message or the result.
void SqlJob(JobContext& job) {
  const absl::StatusOr<SqlResult> result = ConfineAndSelect(job);
  std::string reply(1, static_cast<char>(result.status().code()));
  absl::StrAppend(&reply, result.ok() ? Encode(*result) : result.status().message());
  for (size_t at = 0; at < reply.size(); at += kMaxJobReplyBytes) {
    job.Reply(absl::string_view(reply).substr(at, kMaxJobReplyBytes));
  }
}

}  // namespace

absl::StatusOr<SqlResult> RunSql(JobRunner& runner, const std::string& store,
                                 const std::string& sql, const SqlLimits& limits,
                                 const std::stop_token& stop) {
  if (sql.size() > kMaxSqlBytes) return absl::ResourceExhaustedError("the SQL is over 1 MiB");
  if (sql.find('\0') != std::string::npos)
    return absl::InvalidArgumentError("the SQL has a zero byte");
  std::string request;
  AppendText(request, store);
  AppendText(request, sql);
  for (const uint64_t limit : {limits.memory_bytes, limits.max_rows, limits.max_result_bytes})
    AppendUnsigned(request, limit);
  ASSIGN_OR_RETURN(const auto leash, SocketPair(SOCK_STREAM));
  ASSIGN_OR_RETURN(Job job, runner.Run(SqlJob, request, {leash.second.get()}, limits.time_ns));
  std::string reply;
  Job::State state = Job::State::kRunning;
  while (state == Job::State::kRunning &&
         reply.size() / 8 <= limits.max_result_bytes + kMaxSqlBytes) {
    if (stop.stop_requested()) return Cancelled();
    pollfd readable = {job.fd(), POLLIN};
    poll(&readable, 1, /*timeout=*/20);
    state = job.Receive([&](absl::string_view part) { absl::StrAppend(&reply, part); });
  }
  if (state == Job::State::kDone && !reply.empty()) {
    const absl::string_view rest = absl::string_view(reply).substr(1);
    if (reply[0] != 0) return absl::Status(static_cast<absl::StatusCode>(reply[0]), rest);
    if (SqlResult result; Decode(rest, result)) return result;
  }
  // The job's own alarm may come a moment before ours.
  if (MonotonicNs() + 100 * kMillisecondNs >= job.deadline_ns()) {
    return absl::ResourceExhaustedError(absl::StrCat("the query took over ",
                                                     FormatDurationNs(limits.time_ns),
                                                     ": narrow it by time or service"));
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("the query's process ended, most likely for needing over ",
                   FormatBytes(limits.memory_bytes), " of memory"));
}

}  // namespace wideprof::fleet
