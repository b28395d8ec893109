// Walks the running task's user stack: gives walk.h its memory, its tables and a rule cache.
#pragma once

#include "bpf/kernel.h"
#include "bpf/tables.h"
#include "bpf/task.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct wp_tables);
} wp_unwind_tables SEC(".maps");

// Nearly every return address has been seen before, so two caches stand in front of the tables.
// What a look-up costs is the pages that it touches, since the program that was interrupted has
// emptied the TLB. The near cache is three pages of each CPU's scratch.
enum { WP_NEAR_RULE_BITS = 9, WP_RULE_CACHE_BITS = 13 };
struct wp_near_rule {
  __u64 key;  // binary << 32 | offset
  struct wp_rule rule;
};

// CPUs share the far one without a lock: `check` exposes an entry that two wrote at once.
struct wp_cached_rule {
  __u64 key;
  __u64 words[2];
  __u64 check;
};
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);  // for the page alignment: no entry straddles two lines
  __uint(max_entries, 1 << WP_RULE_CACHE_BITS);
  __type(key, __u32);
  __type(value, struct wp_cached_rule);
} wp_rule_cache SEC(".maps");

enum { WP_WINDOW_BYTES = 2048, WP_WINDOW_BELOW_BYTES = 64 };

// A program's scratch space for one sample.
struct wp_walk {
  struct wp_cursor cursor;
  struct wp_entry process;    // its table, in the index
  struct wp_mapping mapping;  // the one last used
  __u64 end;
  __u64 next_frame;
  __u64 frame_limit;
  // A piece of the stack: one read serves several frames.
  __u64 window_start;
  __u64 window_size;
  __u64 window[WP_WINDOW_BYTES / 8];
  struct wp_near_rule near_rules[1 << WP_NEAR_RULE_BITS];
  // A WP_OUTGOING sample with its frames.
  __u32 padding;
  __u32 type;
  struct wp_sample record;
  __u64 frames[WP_MAX_KERNEL_FRAMES + WP_MAX_USER_FRAMES];
};

WP_INLINE const struct wp_tables* wp_get_tables(void) {
  const __u32 only = 0;
  return bpf_map_lookup_elem(&wp_unwind_tables, &only);
}

// The global functions below are each verified once, which keeps loading quick. The verifier wants
// their pointers checked for null.

// Moves the window to `address`, within its page: the next one may not be mapped.
__noinline int wp_move_window(struct wp_walk* walk, __u64 address) {
  if (!walk) return 0;
  const __u64 page = address & ~(__u64)(WP_PAGE_BYTES - 1);
  // A frame's saved registers lie just below its return address, which is read first.
  __u64 start = (address - WP_WINDOW_BELOW_BYTES) & ~63ULL;
  if (start < page) start = page;
  __u64 size = page + WP_PAGE_BYTES - start;
  WP_OPAQUE(size);
  if (size > WP_WINDOW_BYTES) size = WP_WINDOW_BYTES;
  const int read = bpf_probe_read_user(walk->window, size, (const void*)start) == 0;
  walk->window_start = start;
  walk->window_size = read ? size : 0;
  return read;
}

WP_INLINE int wp_read_stack(struct wp_walk* walk, __u64 address, __u64* word) {
  if (address & 7) return 0;
  if (address - walk->window_start >= walk->window_size && !wp_move_window(walk, address)) return 0;
  __u64 index = (address - walk->window_start) / 8;
  WP_OPAQUE(index);
  *word = walk->window[index & (WP_WINDOW_BYTES / 8 - 1)];
  return 1;
}

WP_INLINE __u32 wp_read_code(struct wp_walk* walk __attribute__((unused)), __u64 address) {
  __u32 code = 0;
  bpf_probe_read_user(&code, sizeof code, (const void*)address);
  return code;
}

WP_INLINE int wp_emit_frame(struct wp_walk* walk, __u64 address, __u64 sp __attribute__((unused))) {
  __u64 at = walk->next_frame;
  if (at >= walk->frame_limit) return 0;
  WP_OPAQUE(at);
  if (at >= WP_MAX_KERNEL_FRAMES + WP_MAX_USER_FRAMES) return 0;
  walk->frames[at] = address;
  walk->next_frame = at + 1;
  return 1;
}

WP_INLINE __u64 wp_address_mask(void) { return host.address_mask; }

__noinline int wp_enter_mapping(struct wp_walk* walk, __u64 address) {
  const struct wp_tables* tables = wp_get_tables();
  if (!walk || !tables) return 0;
  return wp_find_mapping(tables, wp_entry_position(&walk->process), address, &walk->mapping);
}

__noinline int wp_search_tables(__u32 binary, __u32 offset, struct wp_rule* rule) {
  const struct wp_tables* tables = wp_get_tables();
  return tables && rule && wp_find_rule(tables, binary, offset, rule);
}

WP_INLINE __u64 wp_cache_check(__u64 key, const __u64* words) {
  return key * 0x9e3779b97f4a7c15ULL + words[0] * 0xc2b2ae3d27d4eb4fULL + words[1];
}

// Returns 0, and leaves `near` empty, if the rule is not loaded.
__noinline int wp_fetch_rule(__u64 key, struct wp_near_rule* near) {
  const __u32 index = wp_hash(key, WP_RULE_CACHE_BITS);
  volatile struct wp_cached_rule* cached = bpf_map_lookup_elem(&wp_rule_cache, &index);
  if (!cached || !near) return 0;
  __u64* words = (__u64*)&near->rule;
  words[0] = cached->words[0];
  words[1] = cached->words[1];
  if (cached->key != key || cached->check != wp_cache_check(key, words)) {
    near->key = 0;
    if (!wp_search_tables(key >> 32, key, &near->rule)) return 0;
    cached->key = key;
    cached->words[0] = words[0];
    cached->words[1] = words[1];
    cached->check = wp_cache_check(key, words);
  }
  near->key = key;
  return 1;
}

WP_INLINE int wp_rule_for(struct wp_walk* walk, __u64 address, struct wp_rule* rule) {
  const struct wp_mapping* mapping = &walk->mapping;
  if (address - mapping->start >= mapping->end - mapping->start &&
      !wp_enter_mapping(walk, address)) {
    return WP_END_UNMAPPED_ADDRESS;
  }
  const __u32 binary = mapping->binary;
  if (binary < WP_BINARY_VDSO) {
    rule->kind = binary == WP_BINARY_UNREADABLE ? WP_RULE_UNREADABLE : WP_RULE_NONE;
    return binary == WP_BINARY_WITHHELD ? WP_END_NOT_LOADED : WP_END_NOT_YET;
  }
  const __u32 offset = address - mapping->start + mapping->file_offset;
  // Half of all leaves are new, and would only push callers out of the cache.
  if (walk->cursor.interrupted) {
    return wp_search_tables(binary, offset, rule) ? WP_END_NOT_YET : WP_END_NOT_LOADED;
  }

  const __u64 key = (__u64)binary << 32 | offset;
  struct wp_near_rule* near = &walk->near_rules[wp_hash(key, WP_NEAR_RULE_BITS)];
  if (near->key != key && !wp_fetch_rule(key, near)) return WP_END_NOT_LOADED;
  *rule = near->rule;
  return WP_END_NOT_YET;
}
#include "bpf/walk.h"

// With the usual mitigations a return costs as much as a frame, so each call walks several.
enum { WP_FRAMES_PER_ROUND = 8 };

__noinline int wp_next_frames(struct wp_walk* walk) {
  if (!walk) return 1;
#pragma clang loop unroll(disable)
  for (int frame = 0; frame < WP_FRAMES_PER_ROUND; ++frame) {
    const int end = wp_walk_one_frame(walk);
    if (end != WP_END_NOT_YET) {
      walk->end = end;
      return 1;
    }
  }
  return 0;
}

static long wp_walk_round(__u32 round __attribute__((unused)), struct wp_walk** walk) {
  __u64 stop = wp_next_frames(*walk);
  WP_OPAQUE(stop);  // the verifier must see that the result is 0 or 1
  return stop & 1;
}

// At a low rate nothing is in any cache when a sample begins, and each page costs a walk of the
// page tables. Loads that depend on nothing overlap, so these pages arrive in the time of one.
WP_INLINE void wp_warm_up(const struct wp_walk* walk, const struct task_struct* task) {
  const struct wp_tables* tables = wp_get_tables();
  if (!tables) return;
  const __u64 first = wp_slot_content(tables, wp_first_slot(wp_process_key(task->tgid)));
#pragma unroll
  for (__u64 at = 0; at < __builtin_offsetof(struct wp_walk, frames) + WP_PAGE_BYTES;
       at += WP_PAGE_BYTES) {
    (void)((const volatile __u8*)walk)[at];
  }
  __u64 sum = task->real_cred->uid.val + task->thread_pid->level + task->mm->end_code +
              task->cgroups->dfl_cgrp->kn->id + task->group_leader->start_time;
  WP_OPAQUE(sum);
  const struct wp_entry process = {.content = first};
  wp_touch(tables, wp_entry_position(&process));
}

WP_INLINE int wp_has_user_stack(const struct task_struct* task) {
  const struct mm_struct* mm = task->mm;
  if (!mm || (task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER))) return 0;
  // Late in an exec the registers are the old program's and the memory is the new one's.
  return !wp_in_exec(task) || mm->end_code != 0;
}

// Puts the cursor at the leaf, with no user frames. Returns 0 for a 32-bit task.
__noinline int wp_begin_walk(struct wp_walk* walk) {
  if (!walk) return 0;
  walk->next_frame = walk->record.kernel_depth;
  walk->frame_limit = walk->next_frame + WP_MAX_USER_FRAMES;
  walk->window_size = 0;
  walk->mapping.start = walk->mapping.end = 0;
  walk->cursor.interrupted = 1;
  walk->cursor.came_by_frame_pointer = 0;
  return wp_load_user_registers(bpf_get_current_task_btf(), walk->cursor.regs);
}

// Finds the table of the sample's process, and says until when it is trusted.
WP_INLINE int wp_find_process(const struct wp_tables* tables, struct wp_walk* walk,
                              __u64* trusted_until_ns) {
  struct wp_sample* sample = &walk->record;
  if (!wp_find_entry(tables, wp_process_key(sample->task.pid), &walk->process)) return 0;
  const struct wp_process* process = wp_pool_at(tables, wp_entry_position(&walk->process));
  if (process->image != sample->image || sample->time_ns >= process->expires_ns) return 0;
  sample->table_as_of_ns = process->as_of_ns;
  *trusted_until_ns = process->trusted_until_ns;
  return 1;
}

// Appends the user frames to a sample whose other fields are set, and returns why they end.
// WP_END_NOT_LOADED asks user space to go on from the cursor.
__noinline int wp_walk_user_stack(struct wp_walk* walk) {
  const struct wp_tables* tables = wp_get_tables();
  if (!walk || !tables) return WP_END_OVERLOADED;
  const int native = wp_begin_walk(walk);
  if (!native || !host.may_read_user_memory) {
    wp_emit_frame(walk, walk->cursor.regs[WP_REG_PC], walk->cursor.regs[WP_REG_SP]);
    return native ? WP_END_USER_MEMORY_OFF : WP_END_UNSUPPORTED_PROCESS;
  }
  __u64 trusted_until_ns = 0;
  if (!wp_find_process(tables, walk, &trusted_until_ns)) return WP_END_NOT_LOADED;

  struct wp_walk* argument = walk;
  bpf_loop(WP_MAX_USER_FRAMES / WP_FRAMES_PER_ROUND + 1, wp_walk_round, (void*)&argument, 0);
  const int end = walk->end;
  const int expected = end <= WP_END_TRUNCATED || end == WP_END_NOT_LOADED ||
                       end == WP_END_UNREADABLE_BINARY || walk->record.time_ns < trusted_until_ns;
  if (expected && wp_entry_stands(tables, &walk->process)) return end;
  // The table may be behind the process's real mappings, and then any frame could be to blame.
  wp_begin_walk(walk);
  return WP_END_NOT_LOADED;
}
