// Which cgroup a task is in, under v1, v2 or both, and that cgroup's path.
//
// v2 is read through BTF pointers, which is quick and works under lockdown. A v1 hierarchy may have
// no controller, so it can be found only in a list, and following that takes probe reads.
#pragma once

#include "bpf/kernel.h"

enum { WP_MAX_CGROUP_DEPTH = 32, WP_MAX_HIERARCHIES = 24 };

// The address of the running task's cgroup in the first of two v1 hierarchies in which it is not
// the root, or 0.
__noinline __u64 wp_find_v1_cgroup(__u32 first, __u32 second) {
  if (!host.may_read_kernel_memory) return 0;
  const struct task_struct* task = bpf_get_current_task_btf();
  const struct css_set* set = BPF_CORE_READ(task, cgroups);
  const struct list_head* node = BPF_CORE_READ(set, cgrp_links.next);
  __u64 found = 0;
  for (int seen = 0; seen < WP_MAX_HIERARCHIES && node != &set->cgrp_links; ++seen) {
    const struct cgrp_cset_link* link =
        (const void*)((const char*)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
    const struct cgroup* cgroup = BPF_CORE_READ(link, cgrp);
    if (BPF_CORE_READ(cgroup, level) != 0) {
      const __u32 hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);
      if (hierarchy == first) return (__u64)cgroup;
      if (hierarchy == second) found = (__u64)cgroup;
    }
    node = BPF_CORE_READ(node, next);
  }
  return found;
}

// The v1 cgroup that says more of the running task than its v2 one, or null.
WP_INLINE const struct cgroup* wp_telling_v1_cgroup(const struct task_struct* task) {
  if (!host.may_read_kernel_memory || !host.v1_hierarchies[0] || task->cgroups->dfl_cgrp->level) {
    return 0;
  }
  return (const struct cgroup*)wp_find_v1_cgroup(host.v1_hierarchies[0], host.v1_hierarchies[1]);
}

// As in wp_cgroup_path. `task` is the running one.
WP_INLINE __u64 wp_cgroup_id_of(const struct task_struct* task) {
  const struct cgroup* v1 = wp_telling_v1_cgroup(task);
  if (!v1) return task->cgroups->dfl_cgrp->kn->id;
  return (__u64)BPF_CORE_READ(v1, root, hierarchy_id) << 56 | BPF_CORE_READ(v1, kn, id);
}

// Fills in the path of the running task's cgroup.
__noinline int wp_read_cgroup_path(struct wp_cgroup_path* path) {
  if (!path) return 0;
  const struct task_struct* task = bpf_get_current_task_btf();
  path->time_ns = 0;
  path->cgroup = wp_cgroup_id_of(task);
  path->size = 0;
  if (!host.may_read_kernel_memory) return 0;
  const struct cgroup* cgroup = wp_telling_v1_cgroup(task);
  if (!cgroup) cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
  // The size stays in memory, where the verifier does not track it from round to round.
  volatile __u64* size = &path->size;
  for (int depth = 0; depth < WP_MAX_CGROUP_DEPTH; ++depth) {
    const __u64 at = *size;
    if (at >= WP_CGROUP_PATH_BYTES) break;
    if (BPF_CORE_READ(cgroup, level) == 0) {
      path->names[at] = 0;
      *size = at + 1;
      return 0;
    }
    const long bytes = bpf_probe_read_kernel_str(&path->names[at], WP_CGROUP_NAME_BYTES,
                                                 BPF_CORE_READ(cgroup, kn, name));
    if (bytes <= 0) break;
    *size = at + bytes;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  *size = 0;
  return 0;
}

// Whether the running task is in that cgroup or below it.
__noinline int wp_is_under_cgroup(__u32 hierarchy, __u64 inode) {
  if (hierarchy == 0) {
    const struct cgroup* cgroup = bpf_get_current_task_btf()->cgroups->dfl_cgrp;
    for (int depth = 0; depth < WP_MAX_CGROUP_DEPTH; ++depth) {
      if (cgroup->kn->id == inode) return 1;
      if (cgroup->level == 0) break;
      cgroup = cgroup->self.parent->cgroup;
    }
    return 0;
  }
  if (!host.may_read_kernel_memory) return 0;
  if (inode == 1) return 1;  // a hierarchy's root
  const struct cgroup* cgroup = (const struct cgroup*)wp_find_v1_cgroup(hierarchy, hierarchy);
  for (int depth = 0; depth < WP_MAX_CGROUP_DEPTH && cgroup; ++depth) {
    if (BPF_CORE_READ(cgroup, kn, id) == inode) return 1;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return 0;
}
