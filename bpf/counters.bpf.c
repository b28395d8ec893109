// Charges CPU time, faults and the hardware counters to the task that ran: at each context switch,
// and whenever user space asks.
//
// A CPU touches only its own ledger and accounts, and the two programs that charge can't interrupt
// each other, so nothing is locked or atomic.
#include "bpf/counters_abi.h"
#include "bpf/kernel.h"
#include "bpf/tables.h"
#include "bpf/target.h"
#include "bpf/task.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct wp_target target;
const volatile __u32 table_bits;
const volatile __u32 can_read_counter_times;

enum { PF_EXITING = 4, WP_MAX_PROBES = 16 };

struct task_struct___usage {
  struct {
    __u64 exec_start, sum_exec_runtime, prev_sum_exec_runtime;
  } __attribute__((preserve_access_index)) se;
  unsigned long min_flt, maj_flt;
} __attribute__((preserve_access_index));

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);  // by CPU
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct wp_ledger);
} wp_ledgers SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct wp_account);
} wp_accounts SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);  // by CPU, then by counter
  __type(key, __u32);
  __type(value, __u32);
} wp_events SEC(".maps");

// Each record is a wp_cgroup_path, or a shorter one to say that a table is half full.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 512 << 10);
} wp_news SEC(".maps");

// The cgroups whose paths user space has. It clears this when it forgets them.
enum { WP_SENT_CGROUP_BITS = 12 };
__u64 sent_cgroups[1 << WP_SENT_CGROUP_BITS];

WP_INLINE void wp_send_cgroup(__u64 cgroup) {
  __u64* sent = &sent_cgroups[wp_hash(cgroup, WP_SENT_CGROUP_BITS)];
  if (*sent == cgroup) return;
  struct wp_cgroup_path* path = bpf_ringbuf_reserve(&wp_news, sizeof *path, 0);
  if (!path) return;
  wp_read_cgroup_path(path);
  const __u64 described = path->cgroup;
  bpf_ringbuf_submit(path, 0);
  *sent = described;
}

// The scheduler's own figure, which getrusage gives too. Unlike a clock it leaves out stolen time.
WP_INLINE __u64 wp_cpu_ns_of(const struct task_struct* task) {
  return ((const struct task_struct___usage*)task)->se.sum_exec_runtime;
}

WP_INLINE __u64 wp_faults_of(const struct task_struct* task) {
  const struct task_struct___usage* usage = (const void*)task;
  return usage->min_flt + usage->maj_flt;
}

// A task in an exec or an exit has no owner, but a turn that ends there may be all of a short life.
WP_INLINE int wp_is_turn_owned(const struct task_struct* task, const struct wp_ledger* ledger) {
  if (!(task->flags & PF_EXITING) && !wp_in_exec(task)) return wp_is_owned(task);
  return ledger->was_owned && wp_has_plain_credentials(task);
}

WP_INLINE int wp_is_same_key(const struct wp_account_key* a, const struct wp_account_key* b) {
  __u64 difference = 0;
  for (__u64 i = 0; i < sizeof *a / 8; ++i) {
    difference |= ((const __u64*)a)[i] ^ ((const __u64*)b)[i];
    WP_OPAQUE(difference);
  }
  return difference == 0;
}

__noinline int wp_current_task_is_target(void) { return wp_current_task_meets(&target); }

__noinline int wp_open_account(struct wp_account* account, __u32* used) {
  if (!account || !used) return 0;
  if (++*used == 1U << (table_bits - 1)) {
    __u64 nothing = 0;
    bpf_ringbuf_output(&wp_news, &nothing, sizeof nothing, 0);
  }
  account->is_target = wp_current_task_is_target();
  if (!account->is_target) return 0;
  wp_describe_current_task(&account->task);
  wp_send_cgroup(account->task.cgroup);
  return 0;
}

WP_INLINE __u32 wp_first_account(const struct wp_ledger* ledger, __u32 page) {
  return ledger->first_account + page * (WP_FIXED_ACCOUNTS + (1 << table_bits));
}

WP_INLINE int wp_counts_everything(void) { return !target.flags && !host.own_pid_namespace; }

// The index of the running task's account, or -1 if it is outside the target.
__noinline int wp_find_account(struct wp_ledger* ledger, __u32 page) {
  if (!ledger) return -1;
  const struct task_struct* task = bpf_get_current_task_btf();
  const __u32 first = wp_first_account(ledger, page);
  if (task->pid == 0) return wp_counts_everything() ? (int)first + WP_IDLE_ACCOUNT : -1;
  const struct cred* cred = task->real_cred;
  // The verifier allows arithmetic on an address only once it has been through a map.
  volatile __u64* cgroup_set = &ledger->cgroup_set;
  *cgroup_set = (__u64)task->cgroups;
  const struct wp_account_key key = {
      .start_ns = task->group_leader->start_time,
      .cgroup_set = *cgroup_set,
      .v2_cgroup = task->cgroups->dfl_cgrp->kn->id,
      .pid = task->tgid,
      .tid = target.flags & WP_TARGET_THREAD ? task->pid : 0,
      .uid = cred->uid.val,
      .euid = cred->euid.val,
      .gid = cred->gid.val,
      .execs = task->self_exec_id,
      .owned = wp_is_turn_owned(task, ledger),
  };
  const __u32 home = wp_hash(key.start_ns + key.pid + key.tid, table_bits);
  for (__u32 probe = 0; probe < WP_MAX_PROBES; ++probe) {
    const __u32 slot = (home + probe * (probe + 1) / 2) & ((1 << table_bits) - 1);
    const __u32 index = first + WP_FIXED_ACCOUNTS + slot;
    struct wp_account* account = bpf_map_lookup_elem(&wp_accounts, &index);
    if (!account) break;
    if (account->key.pid == 0) {
      account->key = key;
      wp_open_account(account, &ledger->used[page & 1]);
    } else if (!wp_is_same_key(&account->key, &key)) {
      continue;
    }
    wp_copy_name(account->task.process_name, task->group_leader);
    return account->is_target ? (int)index : -1;
  }
  return wp_current_task_is_target() ? (int)first + WP_OVERFLOW_ACCOUNT : -1;
}

// Where the kernel won't tell, a counter seems to have run all the time. User space corrects that.
WP_INLINE int wp_read_counter(__u32 index, __u64 now_ns, struct wp_reading* reading) {
  if (can_read_counter_times) {
    return bpf_perf_event_read_value(&wp_events, index, (void*)reading, sizeof *reading) == 0;
  }
  *reading = (struct wp_reading){bpf_perf_event_read(&wp_events, index), now_ns, now_ns};
  return (__s64)reading->value >= 0;
}

// Moves what the counters have counted since the last call to `usage`.
__noinline int wp_move_counts(struct wp_ledger* ledger, struct wp_usage* usage) {
  if (!ledger || !usage) return 0;
  const __u32 first = bpf_get_smp_processor_id() * WP_COUNTER_COUNT;
  const __u64 now_ns = can_read_counter_times ? 0 : bpf_ktime_get_ns();
  for (int i = 0; i < WP_COUNTER_COUNT; ++i) {
    struct wp_reading now;
    if (!(ledger->counter_mask & 1 << i) || !wp_read_counter(first + i, now_ns, &now)) continue;
    struct wp_reading* last = &ledger->last.counters[i];
    usage->counters[i].value += now.value - last->value;
    usage->counters[i].enabled_ns += now.enabled_ns - last->enabled_ns;
    usage->counters[i].running_ns += now.running_ns - last->running_ns;
    *last = now;
  }
  return 0;
}

// Some kernels leave a switch unreported now and then. The scheduler still knows how long the
// running task's turn has been, but not which of the counts since the last switch are its own.
WP_INLINE void wp_recover_turn(struct wp_ledger* ledger, __u32 page,
                               const struct task_struct* task) {
  const struct task_struct___usage* usage = (const void*)task;
  const __u64 turn_ns = usage->se.sum_exec_runtime - usage->se.prev_sum_exec_runtime;
  // Only the fair scheduler notes the start of a turn.
  const int is_known = (__s64)turn_ns <= (__s64)(usage->se.exec_start - ledger->last_clock_ns);
  ledger->last.cpu_ns = usage->se.sum_exec_runtime - (is_known ? turn_ns : 0);
  ledger->last.faults = wp_faults_of(task);
  ledger->was_owned = 0;
  const __u32 index = wp_first_account(ledger, page) + WP_OVERFLOW_ACCOUNT;
  struct wp_account* other = wp_counts_everything() ? bpf_map_lookup_elem(&wp_accounts, &index) : 0;
  wp_move_counts(ledger, other ? &other->usage : &ledger->dropped);
}

// Charges the running task, and starts to count for `next`.
WP_INLINE void wp_charge(struct wp_ledger* ledger, __u32 page, const struct task_struct* next,
                         int switches) {
  const struct task_struct* task = bpf_get_current_task_btf();
  const int is_first_time = ledger->task == 0;
  if (!is_first_time && ledger->task != (__u64)task) wp_recover_turn(ledger, page, task);
  const int index = is_first_time ? -1 : wp_find_account(ledger, page);
  struct wp_account* account = bpf_map_lookup_elem(&wp_accounts, &index);
  if (account) {
    if (task->pid != 0) account->usage.cpu_ns += wp_cpu_ns_of(task) - ledger->last.cpu_ns;
    account->usage.faults += wp_faults_of(task) - ledger->last.faults;
    account->usage.switches += switches;
  }
  if (ledger->counter_mask) wp_move_counts(ledger, account ? &account->usage : &ledger->dropped);
  ledger->task = (__u64)next;
  ledger->was_owned = switches ? wp_is_owned(next) : wp_is_turn_owned(next, ledger);
  ledger->last_clock_ns = ((const struct task_struct___usage*)next)->se.exec_start;
  ledger->last.cpu_ns = wp_cpu_ns_of(next);
  ledger->last.faults = wp_faults_of(next);
}

WP_INLINE struct wp_ledger* wp_own_ledger(void) {
  const __u32 cpu = bpf_get_smp_processor_id();
  struct wp_ledger* ledger = bpf_map_lookup_elem(&wp_ledgers, &cpu);
  return ledger && ledger->is_counted ? ledger : 0;
}

SEC("tp_btf/sched_switch")
int wp_on_switch(const __u64* arguments) {
  struct wp_ledger* ledger = wp_own_ledger();
  if (ledger) wp_charge(ledger, ledger->page & 1, (const struct task_struct*)arguments[2], 1);
  return 0;
}

// The new credentials are in place here, and only the task's flag still says that it is in an exec.
SEC("tp_btf/sched_process_exec")
int wp_on_exec(const __u64* arguments) {
  const struct task_struct* task = (const struct task_struct*)arguments[0];
  struct wp_ledger* ledger = wp_own_ledger();
  if (ledger) ledger->was_owned = wp_has_plain_credentials(task) && wp_is_dumpable(task);
  return 0;
}

// User space runs this on a CPU after turning its page. It charges the running task to the page
// that is the argument, and once it has returned nothing writes there.
SEC("raw_tp")
int wp_flush(const __u64* arguments) {
  struct wp_ledger* ledger = wp_own_ledger();
  if (ledger) wp_charge(ledger, arguments[0] & 1, bpf_get_current_task_btf(), 0);
  return 0;
}
