#include "userspace/sampler/task_facts.h"

#include <cstring>

#include "userspace/sampler/cgroups.h"

namespace wideprof {
namespace {

std::string NameOf(const char (&name)[WP_NAME_BYTES]) { return {name, strnlen(name, sizeof name)}; }

}  // namespace

Thread ThreadOfTask(const wp_task_facts& task, const std::string& cgroup_path) {
  return {
      .pid = task.pid,
      .tid = task.tid,
      .process_name = NameOf(task.process_name),
      .thread_name = NameOf(task.thread_name),
      .owner = task.owned != 0 ? std::optional(Owner{task.uid, task.gid}) : std::nullopt,
      .pid_namespace = task.pid_namespace,
      .cgroup = cgroup_path,
      .container = ContainerOfCgroup(cgroup_path),
      .outer_pid_namespaces = std::to_array(task.outer_pid_namespaces),
  };
}

}  // namespace wideprof
