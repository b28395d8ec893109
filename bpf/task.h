// Who a task is: its ids as the recorder sees them, its names and its owner.
//
// Fields are read through BTF pointers, which cost no helper call and work under lockdown. Only
// an index that varies needs bpf_probe_read_kernel.
#pragma once

#include "bpf/cgroup.h"
#include "bpf/kernel.h"

enum { WP_MAX_PID_NAMESPACE_DEPTH = 32 };

// The task's id in the namespace that is `level` below the root one.
WP_INLINE const struct upid* wp_pid_at_level(const struct task_struct* task, __u64 level) {
  const char* pid = (const char*)BPF_CORE_READ(task, thread_pid);
  return (const struct upid*)(pid + bpf_core_field_offset(struct pid, numbers) +
                              level * bpf_core_type_size(struct upid));
}

// The task's id in the recorder's pid namespace, or 0 if it has none there.
WP_INLINE __u32 wp_visible_tid(const struct task_struct* task) {
  if (!host.own_pid_namespace) return task->pid;
  const __u32 deepest = task->thread_pid->level;
  for (__u32 level = 1; level <= WP_MAX_PID_NAMESPACE_DEPTH && level <= deepest; ++level) {
    const struct upid* entry = wp_pid_at_level(task, level);
    if (BPF_CORE_READ(entry, ns, ns.inum) == host.own_pid_namespace)
      return BPF_CORE_READ(entry, nr);
  }
  return 0;
}

WP_INLINE __u32 wp_visible_pid(const struct task_struct* task) {
  return host.own_pid_namespace ? wp_visible_tid(task->group_leader) : task->tgid;
}

WP_INLINE __u32 wp_pid_namespace_at(const struct task_struct* task, __u32 level) {
  const struct upid* entry = wp_pid_at_level(task, level);
  return BPF_CORE_READ(entry, ns, ns.inum);
}

WP_INLINE void wp_describe_pid_namespaces(const struct task_struct* task,
                                          struct wp_task_facts* facts) {
  const struct pid* pid = task->thread_pid;
  const __u32 level = pid->level;
  facts->pid_namespace = pid && level == 0 ? host.root_pid_namespace : 0;
  facts->outer_pid_namespaces[0] = facts->outer_pid_namespaces[1] = 0;
  if (!host.may_read_kernel_memory || level == 0) return;
  facts->pid_namespace = wp_pid_namespace_at(task, level);
  if (level > 1) facts->outer_pid_namespaces[0] = wp_pid_namespace_at(task, 1);
  if (level > 2) facts->outer_pid_namespaces[1] = wp_pid_namespace_at(task, 2);
}

WP_INLINE int wp_in_exec(const struct task_struct* task) {
  return BPF_CORE_READ_BITFIELD(task, in_execve) != 0;
}

WP_INLINE int wp_is_dumpable(const struct task_struct* task) {
  if (bpf_core_field_exists(task->exec_state)) {
    return task->exec_state->dumpable == TASK_DUMPABLE_OWNER;
  }
  const struct mm_struct* mm = task->mm;
  const struct mm_struct___bitmap* bitmap_mm = (const void*)mm;
  const __u64 flags = bpf_core_field_exists(bitmap_mm->flags.__mm_flags)
                          ? bitmap_mm->flags.__mm_flags[0]
                          : mm->flags;
  return (flags & 3) == TASK_DUMPABLE_OWNER;
}

WP_INLINE int wp_has_capabilities(const struct cred* cred) {
  if (bpf_core_field_exists(cred->cap_permitted.val)) return cred->cap_permitted.val != 0;
  const struct cred___two_words* old = (const void*)cred;
  return (old->cap_permitted.cap[0] | old->cap_permitted.cap[1]) != 0;
}

// One user, one group and no capabilities.
WP_INLINE int wp_has_plain_credentials(const struct task_struct* task) {
  const struct cred* cred = task->real_cred;
  const __u32 uid = cred->uid.val;
  const __u32 gid = cred->gid.val;
  if ((cred->euid.val ^ uid) | (cred->suid.val ^ uid) | (cred->egid.val ^ gid) |
      (cred->sgid.val ^ gid)) {
    return 0;
  }
  return !wp_has_capabilities(cred);
}

// Whether the task's own user could trace it, and so may see its samples.
WP_INLINE int wp_is_owned(const struct task_struct* task) {
  return wp_has_plain_credentials(task) && !wp_in_exec(task) && wp_is_dumpable(task);
}

WP_INLINE void wp_copy_name(char* name, const struct task_struct* task) {
  const __u64* words = (const __u64*)task->comm;
  ((__u64*)name)[0] = words[0];
  ((__u64*)name)[1] = words[1];
}

// Differs after an exec and after the pid is reused, with no hook on either.
WP_INLINE __u64 wp_image_of(const struct task_struct* task) {
  return task->group_leader->start_time + (task->self_exec_id << 48);
}

// Describes the running task. A global function, which the verifier checks once rather than on
// each path that leads to it.
__noinline int wp_describe_current_task(struct wp_task_facts* facts) {
  if (!facts) return 0;
  const struct task_struct* task = bpf_get_current_task_btf();
  facts->pid = wp_visible_pid(task);
  facts->tid = wp_visible_tid(task);
  wp_describe_pid_namespaces(task->group_leader, facts);  // an ending thread has no ids
  facts->cgroup = wp_cgroup_id_of(task);
  wp_copy_name(facts->thread_name, task);
  wp_copy_name(facts->process_name, task->group_leader);
  facts->owned = wp_is_owned(task);
  facts->uid = facts->owned ? task->real_cred->uid.val : 0;
  facts->gid = facts->owned ? task->real_cred->gid.val : 0;
  return 0;
}
