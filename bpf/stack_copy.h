// Sends the rest of a stack to user space, for a walk that the kernel could not finish.
#pragma once

#include "bpf/output.h"
#include "bpf/user_stack.h"

enum {
  WP_MAX_COPIED_BYTES = 128 << 10,
  WP_OUTER_COPY_BYTES = WP_MAX_COPIED_BYTES / 4,
  // Pages that are untouched or all zeros are passed over, so the span is wider.
  WP_MAX_COPY_SPAN_BYTES = 2 << 20,
  // For a stack whose top is not known, such as a coroutine's.
  WP_BLIND_COPY_BYTES = 32 << 10,
};

// How much one CPU may copy between two drains, which leaves room for the ordinary samples.
const volatile __u64 copy_budget_bytes;

struct wp_copy {
  __u64 next;
  __u64 end;
  __u64 allowance;
  union {
    WP_OUTGOING(struct wp_stack_page) page;
    WP_OUTGOING(struct wp_resume) resume;
    WP_OUTGOING(struct wp_cgroup_path) cgroup;
  };
};

struct wp_copy_loop {
  void* context;
  struct wp_copy* copy;
};

// Most of a very large frame is pages that a stack probe touched and nothing wrote.
__noinline int wp_is_all_zeros(const struct wp_stack_page* page) {
  if (!page) return 0;
  const __u64* words = (const __u64*)page->bytes;
#pragma clang loop unroll(disable)
  for (int line = 0; line < WP_PAGE_BYTES / 8; line += 8) {
    __u64 bits = 0;
#pragma unroll
    for (int word = 0; word < 8; ++word) bits |= words[line + word];
    if (bits != 0) return 0;
  }
  return 1;
}

static long wp_copy_page(__u32 round __attribute__((unused)), struct wp_copy_loop* loop) {
  struct wp_copy* copy = loop->copy;
  if (copy->next >= copy->end) return 1;
  __u64 size = WP_PAGE_BYTES - (copy->next & (WP_PAGE_BYTES - 1));
  if (size > copy->end - copy->next) size = copy->end - copy->next;
  WP_OPAQUE(size);
  if (size > WP_PAGE_BYTES || size > copy->allowance) return 1;
  struct wp_stack_page* page = &copy->page.record;
  if (bpf_probe_read_user(page->bytes, size, (const void*)copy->next) == 0 &&
      !(size == WP_PAGE_BYTES && wp_is_all_zeros(page))) {
    page->address = copy->next;
    page->size = size;
    if (!wp_send(loop->context, &copy->page.type, WP_RECORD_STACK_PAGE,
                 __builtin_offsetof(struct wp_stack_page, bytes) + size)) {
      return 1;
    }
    copy->allowance -= size;
  }
  copy->next += size;
  return 0;
}

// The nearest top of a stack that the kernel knows above `sp`, or 0.
__noinline __u64 wp_stack_height(__u64 sp) {
  const struct task_struct* task = bpf_get_current_task_btf();
  // A top below `sp` wraps around to a huge height.
  __u64 height = task->mm->start_stack + 8 - sp;
  const __u64 thread = wp_thread_pointer(task) - sp;
  if (thread < height) height = thread;
  if (sp - task->sas_ss_sp < task->sas_ss_size) height = task->sas_ss_sp + task->sas_ss_size - sp;
  return height <= WP_MAX_FRAME_RECORD_DISTANCE ? height : 0;
}

struct wp_context_search {
  __u64 base;  // of the alternate signal stack
  __u64 size;
  __u64 interrupted_sp;
};

// The kernel describes the alternate stack in each signal context, so its base gives one away.
static long wp_try_signal_context(__u32 round, struct wp_context_search* search) {
  const __u64 frame = ((search->base + search->size) & ~15ULL) - 16 * (__u64)round;
  __u64 word = 0;
  bpf_probe_read_user(&word, sizeof word, (const void*)(frame + WP_SIGNAL_STACK_BASE_SLOT));
  if (word != search->base) return 0;
  bpf_probe_read_user(&word, sizeof word, (const void*)(frame + wp_signal_slot(WP_REG_SP)));
  search->interrupted_sp = word;
  return 1;
}

// If `sp` is on the alternate signal stack: where the stack that the signal interrupted stands.
__noinline __u64 wp_interrupted_stack(__u64 sp) {
  enum { MAX_SIGNAL_FRAME_BYTES = 16 << 10 };
  const struct task_struct* task = bpf_get_current_task_btf();
  struct wp_context_search search = {task->sas_ss_sp, task->sas_ss_size, 0};
  if (sp - search.base >= search.size) return 0;
  bpf_loop(MAX_SIGNAL_FRAME_BYTES / 16, wp_try_signal_context, &search, 0);
  return search.interrupted_sp;
}

// What does not fit is left out of the middle. A stack is that large mostly because of one frame,
// whose inside the walk never reads.
WP_INLINE void wp_copy_stack_from(__u64 sp, struct wp_copy_loop* loop) {
  struct wp_copy* copy = loop->copy;
  const __u64 height = wp_stack_height(sp);
  const __u64 reserve = height > WP_OUTER_COPY_BYTES ? copy->allowance / 4 : 0;
  copy->next = (sp & ~7ULL) - WP_RED_ZONE_BYTES;
  copy->end = (sp + (height ? height : WP_BLIND_COPY_BYTES)) & ~7ULL;
  copy->allowance -= reserve;
  bpf_loop(WP_MAX_COPY_SPAN_BYTES / WP_PAGE_BYTES, wp_copy_page, loop, 0);
  copy->allowance += reserve;
  const __u64 outer = (copy->end - reserve) & ~7ULL;
  if (copy->next < outer) copy->next = outer;
  bpf_loop(WP_OUTER_COPY_BYTES / WP_PAGE_BYTES + 1, wp_copy_page, loop, 0);
}

// Returns 0 if this CPU has used its budget or the buffer is full.
WP_INLINE int wp_send_stack_copy(void* context, struct wp_walk* walk, struct wp_copy* copy,
                                 struct wp_cpu* cpu) {
  const __u64 used = cpu->copied_bytes;
  if (used + WP_PAGE_BYTES > copy_budget_bytes) return 0;
  __u64 allowance = copy_budget_bytes - used;
  if (allowance > WP_MAX_COPIED_BYTES) allowance = WP_MAX_COPIED_BYTES;
  copy->allowance = allowance;
  copy->page.record.time_ns = walk->record.time_ns;
  struct wp_copy_loop loop = {context, copy};
  wp_copy_stack_from(walk->cursor.regs[WP_REG_SP], &loop);
  const __u64 interrupted_sp = wp_interrupted_stack(walk->cursor.regs[WP_REG_SP]);
  if (interrupted_sp) wp_copy_stack_from(interrupted_sp, &loop);
  cpu->copied_bytes += allowance - copy->allowance + sizeof(struct wp_resume);

  struct wp_resume* resume = &copy->resume.record;
  resume->time_ns = walk->record.time_ns;
  resume->cursor = walk->cursor;
  resume->code = walk->cursor.interrupted ? wp_read_code(walk, walk->cursor.regs[WP_REG_PC]) : 0;
  return wp_send(context, &copy->resume.type, WP_RECORD_RESUME, sizeof *resume);
}
