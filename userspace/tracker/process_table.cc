#include "userspace/tracker/process_table.h"

#include <algorithm>

#include "bpf/abi.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// Of processes and their mappings together, at about 60 bytes each.
constexpr size_t kMaxEntries = 128 << 10;
constexpr size_t kEntriesPerProcess = 4;
constexpr size_t kMaxFiles = 32 << 10;
constexpr int64_t kLingerNs = 250 * kMillisecondNs;
constexpr int64_t kReadTimeLimitNs = 5 * kSecondNs;

void ReadMappingsJob(JobContext& job) {
  absl::string_view request = job.request();
  const auto [pid, tid] = *TakeJobMessageHead<std::array<uint32_t, 2>>(request);
  size_t count = 0;
  std::string replies;
  const auto visit = [&](const MappedRange& range, bool executable, absl::string_view path) {
    // The vsyscall page lies among the kernel's addresses, and is only emulated.
    if (!executable || range.start >> 63 != 0 || count++ >= WP_MAX_MAPPINGS) return;
    replies += JobMessage(range, path.substr(0, kMaxJobReplyBytes / WP_MAX_MAPPINGS - 64));
    replies += '\0';
  };
  if (!ReadProcMaps(tid, visit)) ReadProcMaps(pid, visit);
  job.Reply(replies);
}

// Completes a fork's mappings with those that `origin` had at the time.
void Inherit(const Process& origin, Process& fork) {
  AddressSpace space;
  for (const Mapping& mapping : origin.space.mappings()) {
    if (mapping.since_ns <= fork.forked_ns) space.Insert(mapping);
  }
  for (const Mapping& mapping : fork.space.mappings()) space.Insert(mapping);
  fork.space = std::move(space);
  fork.is_whole = true;
}

}  // namespace

const std::shared_ptr<Process>& ProcessTable::Get(uint32_t pid, int64_t time_ns) {
  std::shared_ptr<Process>& process = processes_[pid];
  if (!process) {
    process = std::make_shared<Process>();
    process->pid = pid;
    added_since_count_ += kEntriesPerProcess;
  }
  process->seen_ns = time_ns;
  return process;
}

Process& ProcessTable::Replace(uint32_t pid, int64_t time_ns) {
  if (const auto old = processes_.find(pid); old != processes_.end()) {
    old->second->superseded_ns = time_ns;
    processes_.erase(old);
  }
  return *Get(pid, time_ns);
}

void ProcessTable::OnFork(uint32_t pid, uint32_t parent_pid, int64_t time_ns) {
  const std::shared_ptr<Process> parent = Get(parent_pid, time_ns);
  Process& child = Replace(pid, time_ns);
  if (time_ns < lossy_until_ns_) return;
  child.space = parent->space;
  child.is_whole = parent->is_whole;
  child.ancestors = {parent_pid, parent->ancestors[0]};
  added_since_count_ += child.space.mappings().size();
  if (!child.is_whole) {
    child.origin = parent->origin ? parent->origin : parent;
    child.forked_ns = parent->origin ? parent->forked_ns : time_ns;
  }
}

void ProcessTable::OnExec(uint32_t pid, int64_t time_ns) {
  const auto ancestors = Get(pid, time_ns)->ancestors;
  Process& process = Replace(pid, time_ns);
  process.ancestors = ancestors;
  process.is_whole = time_ns >= lossy_until_ns_;
}

void ProcessTable::OnMap(uint32_t pid, uint32_t tid, const MappedRange& range,
                         absl::string_view path, int64_t time_ns) {
  if (time_ns < lossy_until_ns_) return;
  Get(pid, time_ns)
      ->space.Insert({
          .start = range.start,
          .end = range.end,
          .file_offset = range.file_offset,
          .file = files_.Resolve(range, path, tid, time_ns),
          .since_ns = time_ns,
      });
  ++added_since_count_;
}

void ProcessTable::OnExit(uint32_t pid, int64_t time_ns) { exits_.emplace_back(time_ns, pid); }

void ProcessTable::OnLoss(int64_t until_ns) {
  for (const auto& [pid, process] : processes_) process->superseded_ns = 1;
  processes_.clear();
  lossy_until_ns_ = std::max(lossy_until_ns_, until_ns);
}

void ProcessTable::OnCaughtUp(int64_t time_ns) {
  for (; !readings_.empty() && readings_.front()->end_ns <= time_ns; readings_.pop_front()) {
    Apply(*readings_.front());
  }
  ForgetExited(time_ns);
  if (added_since_count_ > kMaxEntries / 8) ForgetIdle();
  files_.Trim();
}

void ProcessTable::ForgetExited(int64_t now_ns) {
  for (; !exits_.empty() && exits_.front().first + 2 * kLingerNs < now_ns; exits_.pop_front()) {
    const auto [exit_ns, pid] = exits_.front();
    // One that has been seen since has other threads, or is another process.
    const auto found = processes_.find(pid);
    if (found != processes_.end() && found->second->seen_ns < exit_ns + kLingerNs) {
      found->second->superseded_ns = now_ns;
      processes_.erase(found);
    }
  }
}

void ProcessTable::ForgetIdle() {
  added_since_count_ = 0;
  std::vector<Process*> by_use;
  by_use.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) by_use.push_back(process.get());
  std::ranges::sort(by_use, std::greater(), &Process::seen_ns);
  // Files are freed only with the last process that maps them.
  const size_t limit = files_.size() > kMaxFiles ? kMaxFiles / 2 : kMaxEntries;
  size_t entries = 0;
  for (Process* process : by_use) {
    entries += kEntriesPerProcess + process->space.mappings().size();
    if (entries <= limit) continue;
    process->superseded_ns = process->seen_ns;
    processes_.erase(uint32_t{process->pid});
  }
}

bool ProcessTable::ReadFromProcfs(const std::shared_ptr<Process>& process, uint32_t tid,
                                  int64_t sample_ns, bool is_leaf) {
  // A caller's address may be nonsense. A leaf's can't be, but mremap moves code with no record.
  if (process->is_whole && !is_leaf) return false;
  // A fork's parent outlives it as a rule, and one reading then serves all its children.
  if (const std::shared_ptr<Process> origin = process->origin) {
    if (!origin->is_whole && ReadFromProcfs(origin, origin->pid, sample_ns, false)) return true;
    process->origin = nullptr;
    if (origin->is_whole) {
      Inherit(*origin, *process);
      return false;
    }
  }
  const int64_t pause_ns = process->is_whole ? kSecondNs : 20 * kMillisecondNs;
  const bool worth_reading = process->superseded_ns == 0 &&
                             (process->read_ns == 0 || process->read_ns + pause_ns < sample_ns);
  if (worth_reading) StartReading(process, tid);
  return worth_reading || process->is_being_read;
}

void ProcessTable::StartReading(const std::shared_ptr<Process>& process, uint32_t tid) {
  if (process->is_being_read || jobs_.full()) return;
  auto reading = std::make_shared<Reading>(Reading{process, tid, MonotonicNs()});
  process->read_ns = reading->begin_ns;
  process->is_being_read = jobs_.Start({
      .function = ReadMappingsJob,
      .request = JobMessage(std::array{process->pid, tid}),
      .time_limit_ns = kReadTimeLimitNs,
      .on_reply =
          [this, reading](absl::string_view reply) {
            reading->end_ns = MonotonicNs();
            while (const auto range = TakeJobMessageHead<MappedRange>(reply)) {
              const absl::string_view path = reply.substr(0, reply.find('\0'));
              reply.remove_prefix(path.size() + 1);
              reading->mappings.push_back(
                  {range->start, range->end, range->file_offset,
                   files_.Resolve(*range, path, reading->tid, reading->begin_ns)});
            }
          },
      .on_end = [this, reading](bool) { readings_.push_back(reading); },
  });
}

void ProcessTable::Apply(const Reading& reading) {
  Process& process = *reading.process;
  process.is_being_read = false;
  // Between the two halves of an exec nothing is executable.
  if (reading.mappings.empty()) return;
  if (process.superseded_ns != 0 && process.superseded_ns <= reading.end_ns) return;
  AddressSpace found;
  for (const Mapping& mapping : reading.mappings) found.Insert(mapping);
  // Records know better: when each mapping was made, and what came after the reading.
  AddressSpace space;
  for (const Mapping& mapping : process.space.mappings()) {
    if (found.Has(mapping)) space.Insert(mapping);
  }
  for (const Mapping& mapping : reading.mappings) space.Insert(mapping);
  for (const Mapping& mapping : process.space.mappings()) {
    if (mapping.since_ns >= reading.begin_ns) space.Insert(mapping);
  }
  process.space = std::move(space);
  process.is_whole = true;
  process.origin = nullptr;
  added_since_count_ += reading.mappings.size();
}

}  // namespace wideprof
