// Takes one sample at each firing of a perf event, and accounts for the firings that give none.
#include "bpf/kernel.h"
#include "bpf/output.h"
#include "bpf/stack_copy.h"
#include "bpf/target.h"
#include "bpf/task.h"
#include "bpf/user_stack.h"

// The kernel keeps the helpers that read memory for programs that say this.
char LICENSE[] SEC("license") = "Dual BSD/GPL";

// One entry for each possible CPU. User space maps it: reading a per-CPU map takes a system call,
// during which the kernel skips samples.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __type(key, __u32);
  __type(value, struct wp_cpu);
} wp_cpus SEC(".maps");

// The kernel never nests two perf_event programs on a CPU, so all events can share this.
struct wp_scratch {
  struct wp_walk walk;
  struct wp_copy copy;
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);  // by CPU: it is larger than a per-CPU value may be
  __type(key, __u32);
  __type(value, struct wp_scratch);
} wp_scratch SEC(".maps");

// The cgroups whose paths user space has. It clears this when it forgets them.
enum { WP_KNOWN_CGROUP_BITS = 10 };
__u64 known_cgroups[1 << WP_KNOWN_CGROUP_BITS];

WP_INLINE void wp_announce_cgroup(void* context, __u64 cgroup, struct wp_copy* copy) {
  __u64* known = &known_cgroups[wp_hash(cgroup, WP_KNOWN_CGROUP_BITS)];
  if (*known == cgroup) return;
  struct wp_cgroup_path* path = &copy->cgroup.record;
  wp_read_cgroup_path(path);
  if (wp_send(context, &copy->cgroup.type, WP_RECORD_CGROUP, sizeof *path)) *known = path->cgroup;
}

WP_INLINE __u16 wp_walk_kernel_stack(struct bpf_perf_event_data* context, __u64* frames) {
  if ((__s64)context->pc >= 0) return 0;
  const long bytes = bpf_get_stack(context, frames, WP_MAX_KERNEL_FRAMES * sizeof *frames, 0);
  if (bytes > 0) return bytes / sizeof *frames;
  frames[0] = context->pc;
  return 1;
}

WP_INLINE enum wp_outcome wp_take_sample(struct bpf_perf_event_data* context, struct wp_cpu* cpu,
                                         __u64 time_ns, __u8 event, __u64 weight) {
  const struct task_struct* task = bpf_get_current_task_btf();
  if (task->pid == 0) return WP_OUTCOME_IDLE;
  if (!wp_current_task_is_target()) return WP_OUTCOME_FILTERED;
  const __u32 cpu_number = bpf_get_smp_processor_id();
  struct wp_scratch* scratch = bpf_map_lookup_elem(&wp_scratch, &cpu_number);
  if (!scratch) return WP_OUTCOME_SKIPPED;

  struct wp_walk* walk = &scratch->walk;
  struct wp_sample* sample = &walk->record;
  sample->time_ns = time_ns;
  sample->weight = weight;
  sample->event = event;
  sample->image = wp_image_of(task);
  sample->table_as_of_ns = 0;
  sample->has_copy = 0;
  wp_describe_current_task(&sample->task);
  wp_announce_cgroup(context, sample->task.cgroup, &scratch->copy);
  walk->next_frame = sample->kernel_depth = wp_walk_kernel_stack(context, walk->frames);

  sample->end = wp_has_user_stack(task) ? wp_walk_user_stack(walk) : WP_END_COMPLETE;
  if (sample->end == WP_END_NOT_LOADED) {
    sample->has_copy = wp_send_stack_copy(context, walk, &scratch->copy, cpu);
    if (!sample->has_copy) {
      wp_emit_frame(walk, wp_frame_address(&walk->cursor), walk->cursor.regs[WP_REG_SP]);
      sample->end = WP_END_OVERLOADED;
    }
  }

  __u64 depth = walk->next_frame;
  sample->user_depth = depth - sample->kernel_depth;
  WP_OPAQUE(depth);
  if (depth > WP_MAX_KERNEL_FRAMES + WP_MAX_USER_FRAMES) return WP_OUTCOME_SKIPPED;
  const int sent = wp_send(context, &walk->type, WP_RECORD_SAMPLE, sizeof *sample + depth * 8);
  // The process may not live long, and its next samples need the table.
  if (sample->has_copy) wp_wake_user_space(context);
  return sent ? WP_OUTCOME_SENT : WP_OUTCOME_BUFFER_FULL;
}

// How many periods the event has counted since its last firing, beyond the one that was due.
WP_INLINE __u64 wp_missed_periods(struct wp_firings* firings, __u64 count, __u64 period) {
  // A late firing leaves a lag, which the next one, on time again, takes back.
  __s64 lag = firings->lag + (count - firings->last_count) - period;
  if (lag < 0 || firings->last_count == 0 || period == 0) lag = 0;
  const __u64 missed = (__u64)lag < period ? 0 : (__u64)lag / period;
  firings->last_count = count;
  firings->lag = lag - missed * period;
  return missed;
}

// When the program was skipped, the timer kept its beat. When it comes well off the beat, the CPU
// could not be interrupted, as while a hypervisor handles a fault: nothing fired, and the whole
// time went to the instruction that is sampled now. Much longer, and the machine was paused.
WP_INLINE int wp_was_timer_held_up(const struct wp_firings* firings, __u64 missed_ns) {
  enum { ON_THE_BEAT_NS = 50000, PAUSED_NS = 250000000 };
  return firings->lag > ON_THE_BEAT_NS && missed_ns < PAUSED_NS &&
         firings->last_outcome != WP_OUTCOME_IDLE;
}

struct wp_firing {
  __u64 weight;
  __u64 missed;  // firings since the last one for which the program did not run
};

WP_INLINE struct wp_firing wp_weigh_clock(struct wp_firings* firings, __u64 now_ns, __u64 period) {
  const __u64 missed = wp_missed_periods(firings, now_ns, period);
  if (wp_was_timer_held_up(firings, missed * period)) {
    return (struct wp_firing){period + missed * period, 0};
  }
  return (struct wp_firing){period, missed};
}

// A counter's sample weighs what the counter has counted since its last one. The period would not
// do: while it adapts, the kernel restarts periods half way, and on x86 reports the next one.
WP_INLINE struct wp_firing wp_weigh_counter(struct wp_firings* firings,
                                            struct bpf_perf_event_data* context, __u64 hz) {
  const __u64 period = context->sample_period;
  struct bpf_perf_event_value now;
  if (bpf_perf_prog_read_value(context, &now, sizeof now) != 0) return (struct wp_firing){period};
  if (firings->last_count == 0) firings->last_enabled_ns = firings->last_running_ns = 0;
  const __u64 counted = now.counter - firings->last_count;
  const __u64 enabled_ns = now.enabled - firings->last_enabled_ns;
  const __u64 running_ns = now.running - firings->last_running_ns;
  const __u64 due = period > firings->last_period ? period : firings->last_period;
  firings->last_count = now.counter;
  firings->last_period = period;
  firings->last_enabled_ns = now.enabled;
  firings->last_running_ns = now.running;

  __u64 missed = counted < 2 * due ? 0 : counted / due - 1;
  // An adapting period starts at 1, far below what is counted while the interrupt is on its way.
  // It aims at `hz`, which bounds the firings that there was time for.
  const __u64 turns = running_ns * hz / 1000000000;
  if (hz != 0 && missed >= turns) missed = 0;
  __u64 weight = counted - missed * due;
  // A multiplexed counter stands for the time that it waited, too.
  if ((__s64)running_ns > 0 && (__s64)enabled_ns > (__s64)running_ns) {
    enum { FRACTION_BITS = 12 };
    const __u64 scale = (enabled_ns << FRACTION_BITS) / running_ns;
    weight = (weight * scale + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS;
  }
  return (struct wp_firing){weight, missed};
}

WP_INLINE void wp_account(struct wp_firings* firings, enum wp_outcome outcome, __u64 missed) {
  if (missed != 0) {
    // An idle virtual CPU is often woken late; what it missed was idle time.
    enum wp_outcome cause = WP_OUTCOME_SKIPPED;
    if (outcome == WP_OUTCOME_FILTERED && firings->last_outcome == outcome) cause = outcome;
    if (outcome == WP_OUTCOME_IDLE || firings->last_outcome == WP_OUTCOME_IDLE) {
      cause = WP_OUTCOME_IDLE;
    }
    firings->outcomes[cause] += missed;
  }
  firings->last_outcome = outcome;
  ++firings->outcomes[outcome];
}

SEC("perf_event")
int wp_on_firing(struct bpf_perf_event_data* context) {
  const __u64 start_ns = bpf_ktime_get_ns();
  const __u32 cpu_number = bpf_get_smp_processor_id();
  struct wp_cpu* cpu = bpf_map_lookup_elem(&wp_cpus, &cpu_number);
  if (!cpu) return 0;
  const __u64 cookie = bpf_get_attach_cookie(context);
  const __u64 event = cookie & (WP_MAX_EVENTS - 1);
  struct wp_firings* firings = &cpu->events[event];
  const struct wp_firing firing =
      cookie & WP_EVENT_IS_CLOCK ? wp_weigh_clock(firings, start_ns, context->sample_period)
                                 : wp_weigh_counter(firings, context, cookie >> WP_EVENT_HZ_SHIFT);
  wp_account(firings, wp_take_sample(context, cpu, start_ns, event, firing.weight), firing.missed);
  cpu->run_ns += bpf_ktime_get_ns() - start_ns;
  return 0;
}

// Run by user space, to name a kernel address. That costs microseconds where /proc/kallsyms costs
// megabytes, and is never behind the modules and BPF programs that are loaded.
struct wp_kernel_symbol kernel_symbol;

SEC("syscall")
int wp_name_address(void* context __attribute__((unused))) {
  static const char format[] = "%pS";
  __u64 address = kernel_symbol.address;
  bpf_snprintf(kernel_symbol.text, sizeof kernel_symbol.text, format, &address, sizeof address);
  return 0;
}
