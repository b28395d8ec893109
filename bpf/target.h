// Whether the running task is one that was asked for.
#pragma once

#include "bpf/cgroup.h"
#include "bpf/kernel.h"
#include "bpf/task.h"

// For targets that are processes and their descendants. Marks live and die with their task, so
// neither a new parent nor a reused pid can confuse them.
struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct wp_marks);
} wp_marks SEC(".maps");

WP_INLINE int wp_has_mark(struct task_struct* task, const volatile struct wp_mark* mark) {
  const struct wp_marks* marks = bpf_task_storage_get(&wp_marks, task, 0, 0);
  __u64 entry = mark->entry;
  WP_OPAQUE(entry);
  return marks && marks->serials[entry & (WP_MAX_SUBSCRIPTIONS - 1)] == mark->serial;
}

// Attached only while a target needs it. A process's marks are those of its first thread. New
// threads get them too, because an exec makes its thread the first.
SEC("tp_btf/sched_process_fork")
int wp_inherit_mark(const __u64* arguments) {
  struct task_struct* parent = (struct task_struct*)arguments[0];
  struct wp_marks* marks = bpf_task_storage_get(&wp_marks, parent->group_leader, 0, 0);
  if (marks) {
    bpf_task_storage_get(&wp_marks, (struct task_struct*)arguments[1], marks,
                         BPF_LOCAL_STORAGE_GET_F_CREATE);
  }
  return 0;
}

WP_INLINE int wp_current_task_meets(const volatile struct wp_target* target) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 flags = target->flags;
  if (host.own_pid_namespace && wp_visible_pid(task) == 0) return 0;
  if ((flags & WP_TARGET_THREAD) && wp_visible_tid(task) != target->tid) return 0;
  if ((flags & WP_TARGET_USER) && task->real_cred->uid.val != target->uid &&
      task->real_cred->euid.val != target->uid) {
    return 0;
  }
  if ((flags & WP_TARGET_MARKED) && !wp_has_mark(task->group_leader, &target->mark)) return 0;
  return !(flags & WP_TARGET_CGROUP) || wp_is_under_cgroup(target->hierarchy, target->cgroup_inode);
}
