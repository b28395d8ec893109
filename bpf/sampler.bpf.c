// Takes one sample at each firing of a perf event, and accounts for the firings that give none.
#include "bpf/firings.h"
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

struct wp_event events[WP_MAX_EVENTS];
struct wp_subscription subscriptions[WP_MAX_SUBSCRIPTIONS];

// Whether a subscription wants this firing of an event. The choice rests on the firing's number
// alone, so subscriptions with one rate take the same firings, and share the cost.
__noinline int wp_is_wanted_by(__u32 number, __u32 event, __u64 firing_number) {
  const struct wp_subscription* subscription = &subscriptions[number % WP_MAX_SUBSCRIPTIONS];
  const __u64 hz = subscription->hz[event % WP_MAX_EVENTS];
  const __u64 event_hz = events[event % WP_MAX_EVENTS].hz;
  if (hz < event_hz && firing_number * hz % event_hz >= hz) return 0;
  return wp_current_task_meets(&subscription->target);
}

__noinline __u32 wp_find_subscribers(__u32 event, __u64 firing_number) {
  __u32 wanting = events[event % WP_MAX_EVENTS].subscribers;
  const __u32 all = wanting;
#pragma clang loop unroll(disable)
  for (__u32 number = 0; number < WP_MAX_SUBSCRIPTIONS && all >> number != 0; ++number) {
    if ((all >> number & 1) && !wp_is_wanted_by(number, event, firing_number))
      wanting ^= 1U << number;
  }
  return wanting;
}

// The cgroups whose paths user space has. It clears this when it forgets them.
enum { WP_KNOWN_CGROUP_BITS = 10 };
__u64 known_cgroups[1 << WP_KNOWN_CGROUP_BITS];

WP_INLINE void wp_announce_cgroup(void* context, __u64 cgroup, struct wp_cpu* cpu,
                                  struct wp_copy* copy) {
  if (cpu->known_cgroup == cgroup) return;
  __u64* known = &known_cgroups[wp_hash(cgroup, WP_KNOWN_CGROUP_BITS)];
  if (*known == cgroup) {
    cpu->known_cgroup = cgroup;
    return;
  }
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
                                         __u64 time_ns, __u64 event, __u64 weight) {
  const struct task_struct* task = bpf_get_current_task_btf();
  if (task->pid == 0) return WP_OUTCOME_IDLE;
  const __u32 subscribers = wp_find_subscribers(event, cpu->events[event].number);
  if (subscribers == 0) return WP_OUTCOME_FILTERED;
  const __u32 cpu_number = bpf_get_smp_processor_id();
  struct wp_scratch* scratch = bpf_map_lookup_elem(&wp_scratch, &cpu_number);
  if (!scratch) return WP_OUTCOME_SKIPPED;

  struct wp_walk* walk = &scratch->walk;
  struct wp_sample* sample = &walk->record;
  wp_warm_up(walk, task);
  sample->time_ns = time_ns;
  sample->weight = weight;
  sample->event = event;
  sample->event_hz = events[event].hz;
  sample->subscribers = subscribers;
  sample->image = wp_image_of(task);
  sample->table_as_of_ns = 0;
  sample->has_copy = 0;
  wp_describe_current_task(&sample->task);
  wp_announce_cgroup(context, sample->task.cgroup, cpu, &scratch->copy);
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

SEC("perf_event")
int wp_on_firing(struct bpf_perf_event_data* context) {
  const __u64 start_ns = bpf_ktime_get_ns();
  const __u32 cpu_number = bpf_get_smp_processor_id();
  struct wp_cpu* cpu = bpf_map_lookup_elem(&wp_cpus, &cpu_number);
  if (!cpu) return 0;
  const __u64 event = bpf_get_attach_cookie(context) % WP_MAX_EVENTS;
  struct wp_firings* firings = &cpu->events[event];
  // The context's period is not kept up to date for a clock.
  const struct wp_firing firing = events[event].is_clock
                                      ? wp_weigh_clock(firings, start_ns, events[event].period)
                                      : wp_weigh_counter(firings, context, events[event].hz);
  ++firings->number;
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
