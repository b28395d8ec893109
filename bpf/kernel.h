// The few kernel types that the programs read, so that the build needs no kernel BTF. libbpf finds
// each field in the running kernel by name; "___suffix" types are other shapes of the same one.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
// After the types that they use.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/abi.h"

// Set by user space before loading.
const volatile struct wp_host host;

enum {
  PF_IO_WORKER = 0x10,
  PF_USER_WORKER = 0x4000,  // unused before 6.4
  PF_KTHREAD = 0x200000,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef WP_X86_64
struct pt_regs {
  unsigned long ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, ip, cs;
};
struct thread_struct {
  unsigned long fsbase;
};
#else
struct pt_regs {
  __u64 regs[31];
  __u64 sp, pc, pstate;
};
struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
};
#endif

struct list_head {
  struct list_head* next;
};

struct cred {
  struct {
    __u32 val;
  } uid, gid, suid, sgid, euid, egid;
  struct {
    __u64 val;
  } cap_permitted;
};
struct cred___two_words {
  struct {
    __u32 cap[2];
  } cap_permitted;
};

struct mm_struct {
  unsigned long start_stack;
  unsigned long end_code;
  unsigned long flags;
};
struct mm_struct___bitmap {
  struct {
    unsigned long __mm_flags[1];
  } flags;
};

enum task_dumpable { TASK_DUMPABLE_OWNER = 1 };
struct task_exec_state {
  enum task_dumpable dumpable;
};

struct pid_namespace {
  struct {
    unsigned int inum;
  } ns;
  unsigned int level;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};

struct kernfs_node {
  const char* name;
  __u64 id;
};
struct cgroup_root {
  int hierarchy_id;
};
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  int level;
  struct kernfs_node* kn;
  struct cgroup_root* root;
};
struct cgrp_cset_link {
  struct cgroup* cgrp;
  struct list_head cgrp_link;
};
struct css_set {
  struct cgroup* dfl_cgrp;
  struct list_head cgrp_links;
};

struct task_struct {
  unsigned int flags;
  struct mm_struct* mm;
  struct task_exec_state* exec_state;
  unsigned in_execve : 1;
  int pid;
  int tgid;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  __u64 start_time;
  const struct cred* real_cred;
  char comm[WP_NAME_BYTES];
  unsigned long sas_ss_sp;
  unsigned long sas_ss_size;
  __u64 self_exec_id;
  struct css_set* cgroups;
  struct thread_struct thread;
};

#pragma clang attribute pop

// The context of a perf_event program, whose layout is the kernel's ABI.
struct bpf_perf_event_data {
#ifdef WP_X86_64
  __u64 before_pc[16], pc, after_pc[4];
#else
  __u64 before_pc[32], pc, after_pc[1];
#endif
  __u64 sample_period;
};

// Fills `regs`, by DWARF number, with what the task had when it last left user mode. Returns 0 for
// a 32-bit task.
WP_INLINE int wp_load_user_registers(struct task_struct* task, __u64* regs) {
  const struct pt_regs* saved = (const struct pt_regs*)bpf_task_pt_regs(task);
#ifdef WP_X86_64
  regs[0] = saved->ax, regs[1] = saved->dx, regs[2] = saved->cx, regs[3] = saved->bx;
  regs[4] = saved->si, regs[5] = saved->di, regs[6] = saved->bp, regs[7] = saved->sp;
  regs[8] = saved->r8, regs[9] = saved->r9, regs[10] = saved->r10, regs[11] = saved->r11;
  regs[12] = saved->r12, regs[13] = saved->r13, regs[14] = saved->r14, regs[15] = saved->r15;
  regs[WP_REG_PC] = saved->ip;
  // libbpf widens or narrows the load to the running kernel's field.
  return (__u16)saved->cs != 0x23;
#else
#define WP_LOAD(n) regs[n] = saved->regs[n]
#define WP_LOAD5(n) \
  WP_LOAD(n), WP_LOAD((n) + 1), WP_LOAD((n) + 2), WP_LOAD((n) + 3), WP_LOAD((n) + 4)
  WP_LOAD5(0), WP_LOAD5(5), WP_LOAD5(10), WP_LOAD5(15), WP_LOAD5(20), WP_LOAD5(25), WP_LOAD(30);
  regs[WP_REG_SP] = saved->sp;
  regs[WP_REG_PC] = saved->pc;
  return !(saved->pstate & 0x10);
#endif
}

// C libraries put a thread's control block just above its stack.
WP_INLINE __u64 wp_thread_pointer(const struct task_struct* task) {
#ifdef WP_X86_64
  return task->thread.fsbase;
#else
  return task->thread.uw.tp_value;
#endif
}
