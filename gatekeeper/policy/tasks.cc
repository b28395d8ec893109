#include "gatekeeper/policy/tasks.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gatekeeper/policy/task_folder.h"

namespace wideprof {
namespace {

absl::Status NoSuchTask(uint32_t id) {
  return absl::NotFoundError(absl::StrCat("there is no process or thread ", id));
}

// From ours down to the task's own, as TaskStatus::ids is.
std::vector<uint32_t> PidNamespacesOf(const TaskFolder& task) {
  std::vector<uint32_t> inodes;
  for (const Fd& each : NamespaceAndAncestors(task.OpenEntry("ns/pid").value_or(Fd()))) {
    inodes.insert(inodes.begin(), InodeOf(each.get()));
  }
  return inodes;
}

std::vector<uint32_t> NumbersIn(const std::string& folder) {
  std::vector<uint32_t> numbers;
  for (const std::string& name : ListFolder(folder)) {
    if (uint32_t number = 0; absl::SimpleAtoi(name, &number)) numbers.push_back(number);
  }
  return numbers;
}

bool HasIdAtLevel(uint32_t task, size_t level, uint32_t id) {
  const absl::StatusOr<TaskFolder> folder = TaskFolder::Open(task);
  if (!folder.ok()) return false;
  const absl::StatusOr<TaskStatus> status = folder->ReadStatus();
  return status.ok() && level < status->ids.size() && status->ids[level] == id;
}

std::optional<Owner> OwnerOf(const TaskFolder& task, const TaskStatus& status) {
  const auto agree = [](const auto& ids) { return ids[0] == ids[1] && ids[0] == ids[2]; };
  // The files of a task that is not dumpable belong to root.
  struct stat file{};
  if (!agree(status.uids) || !agree(status.gids) || status.permitted_capabilities != 0 ||
      fstatat(task.fd(), "status", &file, 0) != 0 || file.st_uid != status.uids[0]) {
    return std::nullopt;
  }
  return Owner{status.uids[0], status.gids[0]};
}

}  // namespace

absl::StatusOr<uint32_t> TranslateTaskId(uint32_t pid_namespace, uint32_t id) {
  if (pid_namespace == 0) return id;
  for (const uint32_t pid : NumbersIn("/proc")) {
    const absl::StatusOr<TaskFolder> process = TaskFolder::Open(pid);
    if (!process.ok()) continue;
    const std::vector<uint32_t> namespaces = PidNamespacesOf(*process);
    const size_t level = std::ranges::find(namespaces, pid_namespace) - namespaces.begin();
    if (level == namespaces.size()) continue;
    if (level == 0) return id;
    for (const uint32_t tid : NumbersIn(absl::StrCat(PathOfDescriptor(process->fd()), "/task"))) {
      if (HasIdAtLevel(tid, level, id)) return tid;
    }
  }
  return NoSuchTask(id);
}

absl::StatusOr<std::vector<Thread>> ReadTask(uint32_t id) {
  const absl::StatusOr<TaskFolder> task = TaskFolder::Open(id);
  const absl::StatusOr<TaskStatus> status = task.ok() ? task->ReadStatus() : task.status();
  if (!status.ok()) return NoSuchTask(id);
  Thread thread = {.pid = status->pid, .tid = id, .owner = OwnerOf(*task, *status)};
  std::vector<uint32_t> namespaces = PidNamespacesOf(*task);
  // One whose namespace is hidden from us is then within no container's reach.
  if (!namespaces.empty()) {
    thread.pid_namespace = namespaces.back();
    namespaces.pop_back();
  }
  std::erase(namespaces, kFirstPidNamespace);
  namespaces.resize(thread.outer_pid_namespaces.size());
  std::ranges::copy(namespaces, thread.outer_pid_namespaces.begin());

  std::vector<Thread> views;
  const std::string cgroups = task->Read("cgroup").value_or("");
  for (const absl::string_view line : absl::StrSplit(cgroups, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    views.emplace_back(thread).cgroup = fields.back();
  }
  if (views.empty()) views.push_back(thread);
  return views;
}

}  // namespace wideprof
