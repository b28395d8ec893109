// Whether the running task is one that was asked for.
#pragma once

#include "bpf/cgroup.h"
#include "bpf/kernel.h"
#include "bpf/task.h"

// Fixed before loading, so that a recording pays only for the conditions that it has.
const volatile struct wp_target target;

// The target's processes. The mark lives and dies with its task, so neither a new parent nor a
// reused pid can confuse it.
struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, __u32);
} wp_marks SEC(".maps");

// User space can mark only a process's first thread. Others are marked as they are made, since an
// exec by one of them makes it the first.
WP_INLINE int wp_is_marked(struct task_struct* task) {
  if (bpf_task_storage_get(&wp_marks, task, 0, 0)) return 1;
  return task->pid != task->tgid && bpf_task_storage_get(&wp_marks, task->group_leader, 0, 0);
}

// Attached only when the target is a list of processes.
SEC("tp_btf/sched_process_fork")
int wp_inherit_mark(const __u64* arguments) {
  if (wp_is_marked((struct task_struct*)arguments[0])) {
    bpf_task_storage_get(&wp_marks, (struct task_struct*)arguments[1], 0,
                         BPF_LOCAL_STORAGE_GET_F_CREATE);
  }
  return 0;
}

__noinline int wp_current_task_is_target(void) {
  struct task_struct* task = bpf_get_current_task_btf();
  if (host.own_pid_namespace && wp_visible_pid(task) == 0) return 0;
  if ((target.flags & WP_TARGET_THREAD) && wp_visible_tid(task) != target.tid) return 0;
  if ((target.flags & WP_TARGET_USER) && task->real_cred->uid.val != target.uid &&
      task->real_cred->euid.val != target.uid) {
    return 0;
  }
  if ((target.flags & WP_TARGET_MARKED) && !wp_is_marked(task)) return 0;
  return !(target.flags & WP_TARGET_CGROUP) ||
         wp_is_under_cgroup(target.hierarchy, target.cgroup_inode);
}
