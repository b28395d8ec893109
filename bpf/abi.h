// The records and map layouts that the BPF programs and user space share.
#pragma once

#include <linux/types.h>

#include "bpf/arch.h"

#ifdef __cplusplus
#define WP_ASSERT_SIZE(type, bytes) static_assert(sizeof(type) == (bytes))
#else
#define WP_ASSERT_SIZE(type, bytes) _Static_assert(sizeof(type) == (bytes), #type)
#endif

enum {
  WP_MAX_USER_FRAMES = 4096,
  WP_MAX_KERNEL_FRAMES = 127,
  WP_MAX_EVENTS = 16,
  WP_MAX_SUBSCRIPTIONS = 32,
  WP_NAME_BYTES = 16,
};

// ---- Unwind rules ----

enum wp_rule_kind {
  WP_RULE_NONE,         // no table covers the address: try the frame pointer
  WP_RULE_FRAME,        // the other fields apply
  WP_RULE_CLONE,        // the same, but outermost in the new thread, whose result register is 0
  WP_RULE_OUTERMOST,    // there is no caller
  WP_RULE_SIGNAL,       // the signal trampoline: the kernel saved every register on the stack
  WP_RULE_UNSUPPORTED,  // the table is corrupt here, or says what a wp_rule can't
  WP_RULE_UNREADABLE,   // the binary could not be read
};

enum wp_rule_flag {
  WP_CFA_INDEXED = 1 << 0,         // add 8 times other_register
  WP_CFA_LOADED = 1 << 1,          // then load a word from there, and add cfa_addend
  WP_RETURN_IN_REGISTER = 1 << 2,  // other_register has the return address
  WP_FP_SAVED = 1 << 3,            // at CFA + return_offset + fp_offset
  WP_FP_SAVED_AT_FP = 1 << 4,      // at the frame pointer + fp_offset
  WP_FP_LOST = 1 << 5,
  WP_BASE_SAVED = 1 << 6,  // at CFA + 8 * base_slot
  WP_BASE_LOST = 1 << 7,
};

// How to get from a frame to its caller. The CFA (canonical frame address) is the caller's stack
// pointer: cfa_register + cfa_offset. The return address is at CFA + return_offset.
struct wp_rule {
  __s32 cfa_offset;
  __s32 return_offset;
  __s16 fp_offset;
  __s8 base_slot;
  __s8 cfa_addend;
  __u8 kind;
  __u8 flags;
  __u8 cfa_register;
  __u8 other_register;
} __attribute__((aligned(8)));
WP_ASSERT_SIZE(struct wp_rule, 16);

// Where a walk stands.
struct wp_cursor {
  __u64 regs[WP_REG_COUNT];
  // The frame was interrupted rather than calling: its pc is exact and every register is known.
  // In a caller only the stack pointer, the frame pointer and the base register are.
  __u32 interrupted;
  __u32 came_by_frame_pointer;
};

// Equal in number to wideprof::StackEnd, up to the two that never reach a dump.
enum wp_stack_end {
  WP_END_COMPLETE = 0,
  WP_END_TRUNCATED = 1,
  WP_END_NO_UNWIND_INFO = 2,
  WP_END_UNSUPPORTED_RULE = 3,
  WP_END_UNREADABLE_STACK = 4,
  WP_END_UNMAPPED_ADDRESS = 5,
  WP_END_UNREADABLE_BINARY = 6,
  WP_END_OVERLOADED = 9,
  WP_END_UNSUPPORTED_PROCESS = 10,
  WP_END_USER_MEMORY_OFF = 11,
  WP_END_NOT_LOADED = 100,  // the next frame needs a table that user space has not published
  WP_END_NOT_YET = 101,
};

// ---- Tables, which user space writes through a mapping and BPF reads ----

enum {
  WP_POOL_BYTES = 8 << 20,
  WP_POOL_ALIGNMENT = 64,
  WP_POSITION_BITS = 18,
  WP_INDEX_WAYS = 8,  // one cache line
  WP_INDEX_BUCKET_BITS = 11,
  WP_CHUNK_BITS = 16,  // a chunk has the rules for 64 KiB of a file
  WP_BLOCK_BITS = 11,
  WP_BLOCKS_PER_CHUNK = 1 << (WP_CHUNK_BITS - WP_BLOCK_BITS),
  WP_MAX_MAPPINGS = 4096,
};

// A pool of chunks and process tables, and a hash index over it.
struct wp_tables {
  // A slot is key << WP_POSITION_BITS | position / WP_POOL_ALIGNMENT, or 0. It is cleared before
  // its bytes are reused, so a reader that finds it unchanged afterwards has read whole data.
  __u64 index[WP_INDEX_WAYS << WP_INDEX_BUCKET_BITS];
  // With room to read a small struct at the last position, which the verifier asks for.
  __u8 pool[WP_POOL_BYTES + 128];
};

// A chunk is this header, its rows in order of offset, and from the next multiple of 16 its rules.
struct wp_chunk {
  __u16 last_row;
  // The row in force at the start of each block, and at the chunk's last byte.
  __u16 block_rows[WP_BLOCKS_PER_CHUNK + 1];
};
WP_ASSERT_SIZE(struct wp_chunk, 68);

struct wp_row {
  __u16 offset;  // in the chunk; the row holds until the next one
  __u16 rule;
};

// A binary's id is never reused, so (binary, offset) always means the same rule.
enum wp_binary {
  WP_BINARY_WITHHELD,   // code that comes and goes: leave its frames to user space
  WP_BINARY_ANONYMOUS,  // no file, so no table
  WP_BINARY_UNREADABLE,
  WP_BINARY_VDSO,
  WP_BINARY_FIRST_FILE,
  WP_BINARY_LIMIT = 1 << 29,
};

struct wp_mapping {
  __u64 start;
  __u64 end;
  __u32 file_offset;
  __u32 binary;
};
WP_ASSERT_SIZE(struct wp_mapping, 24);

// A process table is this header and its executable mappings in order of address.
struct wp_process {
  __u64 image;             // as in wp_sample
  __u64 as_of_ns;          // it reflects the kernel's records up to this time
  __u64 expires_ns;        // from then on it counts as not loaded
  __u64 trusted_until_ns;  // before then a failed walk is not worth a second opinion
  __u64 mapping_count;
};

// ---- Records, from BPF to user space ----

// Each record follows a 32-bit type, which the perf buffer's own 32-bit size pads to 64.
enum wp_record_type {
  WP_RECORD_SAMPLE,
  WP_RECORD_RESUME,
  WP_RECORD_STACK_PAGE,
  WP_RECORD_CGROUP,
};

// Who was running.
struct wp_task_facts {
  __u32 pid;
  __u32 tid;
  __u32 uid;
  __u32 gid;
  __u64 cgroup;  // as in wp_cgroup_path
  __u32 pid_namespace;
  __u32 owned;                    // whether uid and gid are set
  __u32 outer_pid_namespaces[2];  // as in wideprof::Thread
  char thread_name[WP_NAME_BYTES];
  char process_name[WP_NAME_BYTES];
};
WP_ASSERT_SIZE(struct wp_task_facts, 72);

// Followed by the kernel's frames and then the user's, each leaf first, as 64-bit addresses.
struct wp_sample {
  __u64 time_ns;
  __u64 weight;
  __u64 image;           // differs after an exec, and between two processes that had one pid
  __u64 table_as_of_ns;  // of the process table that the walk used
  struct wp_task_facts task;
  __u32 subscribers;  // a bit for each that wants it
  __u32 event_hz;     // the real rate, which a subscriber may have had thinned
  __u16 kernel_depth;
  __u16 user_depth;
  __u8 event;
  __u8 end;
  __u8 has_copy;  // stack pages and a wp_resume with the same time came just before
  __u8 unused;
};
WP_ASSERT_SIZE(struct wp_sample, 120);

// Where user space is to go on with a walk.
struct wp_resume {
  __u64 time_ns;
  struct wp_cursor cursor;
  __u32 code;  // the bytes at the cursor's pc, or 0
  __u32 unused;
};

enum { WP_PAGE_BYTES = 4096 };

// Only as many bytes are sent as were read.
struct wp_stack_page {
  __u64 time_ns;
  __u64 address;
  __u64 size;
  __u8 bytes[WP_PAGE_BYTES];
};

enum { WP_CGROUP_PATH_BYTES = 1024, WP_CGROUP_NAME_BYTES = 256 };

// Sent when a cgroup is first seen, since it may be gone before user space could look it up.
struct wp_cgroup_path {
  __u64 time_ns;  // 0, to come before every sample
  __u64 cgroup;   // hierarchy << 56 | inode number
  __u64 size;     // of `names`; 0 if they could not be read
  char names[WP_CGROUP_PATH_BYTES + WP_CGROUP_NAME_BYTES];  // leaf first, each ending in a NUL
};

// ---- Settings and counts ----

// What is true of the host. Fixed before the programs load, so that the verifier drops dead code.
struct wp_host {
  __u64 address_mask;  // clears the signature of a return address
  __u32 root_pid_namespace;
  __u32 own_pid_namespace;  // 0 if it is the root one
  __u32 may_read_user_memory;
  __u32 may_read_kernel_memory;  // not under lockdown
  __u32 v1_hierarchies[2];       // the cgroup hierarchies that name a task best, or 0
};

enum wp_target_flag {
  WP_TARGET_MARKED = 1 << 0,  // tasks in the wp_marks map, which their children inherit
  WP_TARGET_THREAD = 1 << 1,
  WP_TARGET_USER = 1 << 2,
  WP_TARGET_CGROUP = 1 << 3,
};

// A task has the mark if that entry of its wp_marks holds the serial. Serials only grow, so a mark
// needs no removing.
struct wp_mark {
  __u32 entry;
  __u32 serial;
};
struct wp_marks {
  __u32 serials[WP_MAX_SUBSCRIPTIONS];
};

// A task is sampled if it meets every condition in `flags`.
struct wp_target {
  __u32 flags;
  __u32 tid;
  __u32 uid;
  __u32 hierarchy;  // 0 for cgroup v2
  __u64 cgroup_inode;
  struct wp_mark mark;
};

// An event's attach cookie is its index in an array of these.
struct wp_event {
  __u64 period;  // of a clock, in nanoseconds
  __u32 hz;      // 0 for a counter with a fixed period
  __u32 is_clock;
  __u32 subscribers;  // a bit for each wp_subscription
  __u32 unused;
};

struct wp_subscription {
  struct wp_target target;
  __u32 hz[WP_MAX_EVENTS];  // the firings of a faster event are thinned to this
};

enum wp_outcome {
  WP_OUTCOME_SENT,
  WP_OUTCOME_IDLE,
  WP_OUTCOME_FILTERED,
  WP_OUTCOME_BUFFER_FULL,
  WP_OUTCOME_SKIPPED,  // the event counted a period, and the kernel did not run the program
  WP_OUTCOME_COUNT,
};

// What became of one event's firings on one CPU.
struct wp_firings {
  __u64 outcomes[WP_OUTCOME_COUNT];
  __u64 last_count;  // the event's, at the last firing; 0 before the first
  __u64 lag;         // counted, and not yet explained by a firing
  __u64 last_outcome;
  __u64 last_period;
  __u64 number;  // of the next firing
  // A counter's times at the last firing, and at the start of the window that it is scaled by.
  __u64 last_running_ns;
  __u64 window_enabled_ns;
  __u64 window_running_ns;
  __u64 unused[3];
};
WP_ASSERT_SIZE(struct wp_firings, 128);

struct wp_cpu {
  __u64 run_ns;
  __u64 copied_bytes;  // of stacks; user space zeroes it when it has drained the buffer
  __u64 known_cgroup;  // the last one seen here whose path user space has
  __u64 unused[5];
  struct wp_firings events[WP_MAX_EVENTS];
};

// The argument of the program that names a kernel address.
struct wp_kernel_symbol {
  __u64 address;
  char text[640];  // "function+0xOFFSET/0xSIZE [module]", or the bare address
};
