#include "gatekeeper/spool/spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gatekeeper/spool/folder.h"
#include "gatekeeper/spool/packing.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

constexpr size_t kMaxQueuedWindows = 8;
constexpr size_t kMaxQueuedBytes = 32 << 20;
constexpr int64_t kUpkeepTimeLimitNs = 120 * kSecondNs;
constexpr int64_t kRetryMs = 1000;
constexpr char kHostIdFile[] = "host-id";

static_assert(kMaxSpoolWindows * sizeof(SpoolWindow) < kMaxJobReplyBytes * 3 / 4);

absl::StatusOr<Fd> LockStateDir(const std::string& path) {
  std::error_code ignored;  // it shows in the open below
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  mkdir(path.c_str(), 0700);
  ASSIGN_OR_RETURN(const Fd folder, OpenFile(path, O_RDONLY | O_DIRECTORY));
  struct stat status{};
  if (fstat(folder.get(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & 022) != 0) {
    return absl::FailedPreconditionError(absl::StrCat(
        "other users can change ", path, ". Give a --state-dir that only the daemon's user can"));
  }
  // A file, since anybody who can read the folder could lock that.
  ASSIGN_OR_RETURN(Fd lock, OpenFile(path + "/lock", O_RDWR | O_CREAT | O_NOFOLLOW));
  // A daemon that was just killed takes a moment to end.
  for (int tries = 0; flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) return ErrnoError(absl::StrCat("can't lock ", path));
    if (tries == 50) {
      return absl::FailedPreconditionError(absl::StrCat("another wideprofd is using ", path,
                                                        ". Stop it, or give another --state-dir"));
    }
    usleep(10'000);
  }
  return lock;
}

absl::StatusOr<std::string> HostIdIn(const std::string& state_dir) {
  std::string id = ReadFirstLine(absl::StrCat(state_dir, "/", kHostIdFile));
  if (id.size() == 32 && id.find_first_not_of("0123456789abcdef") == std::string::npos) return id;
  id = absl::StrCat(absl::Hex(RandomNumber(), absl::kZeroPad16),
                    absl::Hex(RandomNumber(), absl::kZeroPad16));
  ASSIGN_OR_RETURN(const Fd folder, OpenFile(state_dir, O_RDONLY | O_DIRECTORY));
  if (const absl::Status stored = StoreDurably(folder.get(), kHostIdFile, id + "\n");
      !stored.ok()) {
    return absl::UnavailableError(absl::StrCat(state_dir, ": ", stored.message()));
  }
  return id;
}

// It reads only what the daemon wrote, and needs to open files, so it is not confined.
void RunUpkeep(JobContext& job) {
  std::string folder;
  UpkeepOrder order;
  if (!Unpack(job.request(), folder, order)) return;
  const int file = job.files()[0].get();
  lseek(file, 0, SEEK_SET);
  const absl::StatusOr<std::string> dump = ReadAll(file, SIZE_MAX);
  if (!dump.ok()) return;
  const UpkeepReport report = KeepUpSpool(folder, order, *dump);
  job.Reply(Pack(std::string(report.status.message()), report.counters, report.due_ms,
                 report.index.epoch, report.index.next_sequence, report.index.windows));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Spool>> Spool::Open(EventLoop& loop, JobRunner& runner,
                                                   const std::string& state_dir,
                                                   SpoolLimits limits) {
  std::unique_ptr<Spool> spool(new Spool(loop, runner));
  ASSIGN_OR_RETURN(spool->lock_, LockStateDir(state_dir));
  ASSIGN_OR_RETURN(spool->host_id_, HostIdIn(state_dir));
  spool->folder_ = state_dir + "/spool";
  spool->limits_ = limits;
  absl::StatusOr<SpoolIndex> index = RecoverSpool(spool->folder_, BootTime::Now());
  if (!index.ok()) return absl::UnavailableError(index.status().message());
  spool->index_ = *std::move(index);
  return spool;
}

void Spool::Add(std::string dump) {
  queue_.push_back(std::move(dump));
  size_t bytes = 0;
  for (const std::string& waiting : queue_) bytes += waiting.size();
  // The first may be with a job, and the last is the one to keep.
  while (queue_.size() > 2 && (queue_.size() > kMaxQueuedWindows || bytes > kMaxQueuedBytes)) {
    bytes -= queue_[1].size();
    queue_.erase(queue_.begin() + 1);
    ++counters_.lost;
    ++unreported_losses_;
  }
  StartUpkeep();
}

void Spool::SetLimits(SpoolLimits limits) {
  if (std::exchange(limits_, limits) != limits) next_upkeep_ms_ = 0;
}

void Spool::Tick() {
  jobs_.Expire(MonotonicNs());
  if (BootTime::Now().uptime_ms >= next_upkeep_ms_) StartUpkeep();
}

void Spool::StartUpkeep() {
  if (!jobs_.idle()) return;
  const UpkeepOrder order = {limits_, BootTime::Now(), unreported_losses_};
  const bool has_dump = !queue_.empty();
  // In a file, since sending it with the request would wait for the job to read.
  const Fd file(memfd_create("window", MFD_CLOEXEC));
  if (file.valid() && (!has_dump || WriteAll(file.get(), queue_.front()).ok()) &&
      jobs_.Start({RunUpkeep,
                   Pack(folder_, order),
                   {file.get()},
                   kUpkeepTimeLimitNs,
                   [this](absl::string_view reply) { reply_ = std::string(reply); },
                   [this, has_dump](bool succeeded) { EndUpkeep(has_dump, succeeded); }})) {
    unreported_losses_ = 0;
    next_upkeep_ms_ = INT64_MAX;
    return;
  }
  health_ = absl::UnavailableError("can't start a process to write the spool");
  next_upkeep_ms_ = order.now.uptime_ms + kRetryMs;
}

void Spool::EndUpkeep(bool had_dump, bool succeeded) {
  std::string failure;
  SpoolCounters counted;
  int64_t due_ms = 0;
  SpoolIndex index;
  if (!Unpack(std::exchange(reply_, {}), failure, counted, due_ms, index.epoch, index.next_sequence,
              index.windows) ||
      !succeeded) {
    // It may have stored the window, so trying again could store it twice.
    failure = "the process that writes the spool was killed, or the disk hangs";
    counted = {.lost = had_dump ? 1U : 0U};
    due_ms = BootTime::Now().uptime_ms + kRetryMs;
  } else if (index.epoch != 0) {
    index_ = std::move(index);
  } else {
    unreported_losses_ += counted.lost;
  }
  for (uint64_t SpoolCounters::* counter :
       {&SpoolCounters::written, &SpoolCounters::lost, &SpoolCounters::thinned,
        &SpoolCounters::expired, &SpoolCounters::dropped, &SpoolCounters::disk_full}) {
    counters_.*counter += counted.*counter;
  }
  // Only a window that was written shows that the disk takes them again.
  if (!failure.empty()) health_ = absl::UnavailableError(failure);
  if (counted.written != 0) health_ = absl::OkStatus();
  next_upkeep_ms_ = std::min(next_upkeep_ms_, due_ms);
  if (had_dump) queue_.pop_front();
  if (!queue_.empty() || next_upkeep_ms_ == 0) StartUpkeep();
}

}  // namespace wideprof
