// Which cgroup a task is in, under v1, v2 or both, and that cgroup's path.
#pragma once

#include "bpf/kernel.h"

enum { WP_MAX_CGROUP_DEPTH = 32, WP_MAX_HIERARCHIES = 24 };

// The task's v2 cgroup, unless that is the root and v1's CPU accounting says more.
WP_INLINE const struct cgroup* wp_cgroup_of(const struct task_struct* task) {
  const struct css_set* set = task->cgroups;
  const struct cgroup* unified = set->dfl_cgrp;
  if (!host.has_cgroup_v1 || unified->level != 0 ||
      !bpf_core_enum_value_exists(enum cgroup_subsys_id, cpuacct_cgrp_id)) {
    return unified;
  }
  // A BTF pointer takes only constant indexes. cpuacct is third at most, after cpuset and cpu.
  switch (bpf_core_enum_value(enum cgroup_subsys_id, cpuacct_cgrp_id)) {
    case 0:
      return set->subsys[0]->cgroup;
    case 1:
      return set->subsys[1]->cgroup;
    default:
      return set->subsys[2]->cgroup;
  }
}

WP_INLINE __u64 wp_cgroup_id(const struct cgroup* cgroup) {
  const __u64 hierarchy = host.has_cgroup_v1 ? cgroup->root->hierarchy_id : 0;
  return hierarchy << 56 | cgroup->kn->id;
}

// Fills in the path of the running task's cgroup.
__noinline int wp_read_cgroup_path(struct wp_cgroup_path* path) {
  if (!path) return 0;
  const struct cgroup* cgroup = wp_cgroup_of(bpf_get_current_task_btf());
  path->time_ns = 0;
  path->cgroup = wp_cgroup_id(cgroup);
  path->size = 0;
  if (!host.may_read_kernel_memory) return 0;
  // The size stays in memory, where the verifier does not track it from round to round.
  volatile __u64* size = &path->size;
  for (int depth = 0; depth < WP_MAX_CGROUP_DEPTH; ++depth) {
    const __u64 at = *size;
    if (at >= WP_CGROUP_PATH_BYTES) break;
    if (cgroup->level == 0) {
      path->names[at] = 0;
      *size = at + 1;
      return 0;
    }
    const long bytes =
        bpf_probe_read_kernel_str(&path->names[at], WP_CGROUP_NAME_BYTES, cgroup->kn->name);
    if (bytes <= 0) break;
    *size = at + bytes;
    cgroup = cgroup->self.parent->cgroup;
  }
  *size = 0;
  return 0;
}

WP_INLINE int wp_is_under_v2_cgroup(const struct task_struct* task, __u64 inode) {
  const struct cgroup* cgroup = task->cgroups->dfl_cgrp;
  for (int depth = 0; depth < WP_MAX_CGROUP_DEPTH; ++depth) {
    if (cgroup->kn->id == inode) return 1;
    if (cgroup->level == 0) break;
    cgroup = cgroup->self.parent->cgroup;
  }
  return 0;
}

// A v1 hierarchy may have no controller, so it can be found only in the list of all the task's.
WP_INLINE int wp_is_under_v1_cgroup(const struct task_struct* task, __u32 hierarchy, __u64 inode) {
  const struct list_head* node = BPF_CORE_READ(task, cgroups, cgrp_links.next);
  const struct cgroup* cgroup = 0;
  for (int seen = 0;; ++seen) {
    if (seen == WP_MAX_HIERARCHIES) return 0;
    const struct cgrp_cset_link* link =
        (const void*)((const char*)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
    cgroup = BPF_CORE_READ(link, cgrp);
    if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy) break;
    node = BPF_CORE_READ(node, next);
  }
  for (int depth = 0; depth < WP_MAX_CGROUP_DEPTH && cgroup; ++depth) {
    if (BPF_CORE_READ(cgroup, kn, id) == inode) return 1;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return 0;
}
