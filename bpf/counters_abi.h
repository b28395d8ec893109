// The map layouts that counters.bpf.c and user space share.
#pragma once

#include "bpf/abi.h"

enum { WP_COUNTER_COUNT = 6 };  // in the order of wideprof::CounterName

// As struct bpf_perf_event_value.
struct wp_reading {
  __u64 value;
  __u64 enabled_ns;
  __u64 running_ns;
};

struct wp_usage {
  __u64 cpu_ns;
  __u64 switches;
  __u64 faults;
  struct wp_reading counters[WP_COUNTER_COUNT];
};

// All that could change a task's description, or whether it is in the target, and is quick to read.
// The threads of a process share one, as a rule.
struct wp_account_key {
  __u64 start_ns;  // of the process, which tells two with one pid apart
  __u64 cgroup_set;
  __u64 v2_cgroup;
  __u32 pid;  // 0 in a free account
  __u32 tid;  // only if the target is a thread
  __u32 uid;
  __u32 euid;
  __u32 gid;
  __u16 execs;
  __u16 owned;
};
WP_ASSERT_SIZE(struct wp_account_key, 48);

// What one process has used on one CPU.
struct wp_account {
  struct wp_account_key key;
  __u64 is_target;  // if not, the account is there only to remember that
  struct wp_task_facts task;
  struct wp_usage usage;
};

// Each CPU has two pages of accounts. BPF writes one, while user space may empty the other. A page
// is these, followed by a hash table.
enum { WP_IDLE_ACCOUNT, WP_OVERFLOW_ACCOUNT, WP_FIXED_ACCOUNTS };

struct wp_ledger {
  // Written by user space.
  __u32 is_counted;
  __u32 first_account;  // of its first page
  __u32 page;
  __u32 counter_mask;  // those that are open
  __u32 used[2];       // accounts in each page's table
  // As the running task's turn began, or was last charged.
  __u64 task;
  __u64 was_owned;
  __u64 last_clock_ns;  // the scheduler's
  __u64 cgroup_set;
  struct wp_usage last;
  struct wp_usage dropped;  // counted outside the target; never read
} __attribute__((aligned(64)));
