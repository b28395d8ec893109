#include "gatekeeper/daemon/task_lookup.h"

#include "absl/strings/str_cat.h"
#include "gatekeeper/policy/access.h"
#include "gatekeeper/policy/tasks.h"

namespace wideprof {
namespace {

constexpr int64_t kTimeLimitNs = 3 * kSecondNs;

// One Thread of ReadTask, followed by its cgroup. With no asked_id, it is followed by descendants.
struct TaskReply {
  uint32_t asked_id;
  uint32_t our_id;
  std::optional<Owner> owner;
  uint32_t pid_namespace;
  std::array<uint32_t, 2> outer_pid_namespaces;
};

// The request is the caller's pid namespace, and then the ids.
void LookUpJob(JobContext& job) {
  absl::string_view request = job.request();
  const uint32_t pid_namespace = *TakeJobMessageHead<uint32_t>(request);
  std::vector<uint32_t> found;
  while (const auto id = TakeJobMessageHead<uint32_t>(request)) {
    const absl::StatusOr<uint32_t> ours = TranslateTaskId(pid_namespace, *id);
    if (!ours.ok()) continue;
    found.push_back(*ours);
    for (const Thread& thread : ReadTask(*ours).value_or(std::vector<Thread>())) {
      job.Reply(JobMessage(
          TaskReply{*id, *ours, thread.owner, thread.pid_namespace, thread.outer_pid_namespaces},
          thread.cgroup));
    }
  }
  std::string descendants = JobMessage(TaskReply{});
  for (const uint32_t pid : ListDescendants(found)) descendants += JobMessage(pid);
  job.Reply(descendants);
}

struct FoundTasks {
  std::map<uint32_t, std::vector<Thread>> by_asked_id;  // each Thread's tid is our own
  std::vector<uint32_t> descendants;

  void Add(absl::string_view reply) {
    const TaskReply task = *TakeJobMessageHead<TaskReply>(reply);
    if (task.asked_id == 0) {
      while (const auto pid = TakeJobMessageHead<uint32_t>(reply)) descendants.push_back(*pid);
      return;
    }
    by_asked_id[task.asked_id].push_back({.tid = task.our_id,
                                          .owner = task.owner,
                                          .pid_namespace = task.pid_namespace,
                                          .cgroup = std::string(reply),
                                          .outer_pid_namespaces = task.outer_pid_namespaces});
  }
};

std::vector<uint32_t*> IdsIn(TargetRequest& target) {
  std::vector<uint32_t*> ids;
  ids.reserve(target.pids.size() + 1);
  for (uint32_t& pid : target.pids) ids.push_back(&pid);
  if (target.tid) ids.push_back(&*target.tid);
  return ids;
}

absl::StatusOr<Target> Judge(const DaemonConfig& config, const Caller& caller,
                             const Visibility& visibility, TargetRequest target,
                             const FoundTasks& found) {
  for (uint32_t* id : IdsIn(target)) {
    const auto task = found.by_asked_id.find(*id);
    if (task == found.by_asked_id.end())
      return absl::NotFoundError(absl::StrCat("there is no process ", *id));
    RETURN_IF_ERROR(AuthorizeTask(config, caller, visibility, *id, task->second));
    *id = task->second[0].tid;
  }
  ASSIGN_OR_RETURN(Target resolved, ResolveTarget(target));
  resolved.descendants = found.descendants;
  return resolved;
}

}  // namespace

void LookUpTasks(Core& core, const Caller& caller, const Visibility& visibility,
                 const TargetRequest& target,
                 const std::function<void(absl::StatusOr<Target>)>& on_done) {
  const uint32_t pid_namespace = caller.remote ? 0 : caller.pid_namespace;
  TargetRequest asked = target;
  const std::vector<uint32_t*> ids = IdsIn(asked);
  if (ids.empty()) return on_done(ResolveTarget(target));

  std::string request = JobMessage(pid_namespace);
  for (const uint32_t* id : ids) request += JobMessage(*id);
  const auto found = std::make_shared<FoundTasks>();
  const auto on_reply = [found](absl::string_view reply) { found->Add(reply); };
  const auto on_end = [&core, caller, visibility, target, found, on_done](bool succeeded) {
    on_done(succeeded ? Judge(core.config, caller, visibility, target, *found)
                      : absl::UnavailableError("can't look at that process now. Try again"));
  };
  if (!core.request_jobs.Start({LookUpJob, request, {}, kTimeLimitNs, on_reply, on_end}))
    on_end(false);
}

}  // namespace wideprof
