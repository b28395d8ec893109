// Look-ups in wp_tables. Compiles for BPF and for the host.
//
// Every read is masked into the pool, so no content can lead a reader outside it: chunks come from
// the untrusted worker, and user space may reuse their bytes during a look-up.
#pragma once

#include "bpf/abi.h"

WP_INLINE __u64 wp_chunk_key(__u32 binary, __u32 offset) {
  return (__u64)binary << (32 - WP_CHUNK_BITS) | offset >> WP_CHUNK_BITS;
}

WP_INLINE __u64 wp_process_key(__u32 pid) { return wp_chunk_key(WP_BINARY_LIMIT, 0) | pid; }

WP_INLINE __u64 wp_hash(__u64 key, int bits) { return key * 0x9e3779b97f4a7c15ULL >> (64 - bits); }

// A file's chunks lie side by side in the index, on few pages.
WP_INLINE __u64 wp_first_slot(__u64 key) {
  const __u64 bucket = wp_hash(key >> (32 - WP_CHUNK_BITS), WP_INDEX_BUCKET_BITS) + key;
  return (bucket & ((1 << WP_INDEX_BUCKET_BITS) - 1)) * WP_INDEX_WAYS;
}

WP_INLINE const void* wp_pool_at(const struct wp_tables* tables, __u64 position) {
  WP_OPAQUE(position);
  return &tables->pool[position & (WP_POOL_BYTES - 1)];
}

WP_INLINE void wp_touch(const struct wp_tables* tables, __u64 position) {
  (void)*(const volatile __u8*)wp_pool_at(tables, position);
}

// What a look-up found in the index.
struct wp_entry {
  __u64 slot;
  __u64 content;
};

WP_INLINE __u64 wp_slot_content(const struct wp_tables* tables, __u64 slot) {
  WP_OPAQUE(slot);
  return *(const volatile __u64*)&tables
              ->index[slot & ((WP_INDEX_WAYS << WP_INDEX_BUCKET_BITS) - 1)];
}

WP_INLINE int wp_find_entry(const struct wp_tables* tables, __u64 key, struct wp_entry* entry) {
  const __u64 first = wp_first_slot(key);
  for (__u64 way = 0; way < WP_INDEX_WAYS; ++way) {
    entry->slot = first + way;
    entry->content = wp_slot_content(tables, entry->slot);
    if (entry->content >> WP_POSITION_BITS == key) return 1;
  }
  return 0;
}

WP_INLINE __u64 wp_entry_position(const struct wp_entry* entry) {
  return (entry->content & ((1 << WP_POSITION_BITS) - 1)) * WP_POOL_ALIGNMENT;
}

// Whether what was read through `entry` is whole.
WP_INLINE int wp_entry_stands(const struct wp_tables* tables, const struct wp_entry* entry) {
  __asm__ volatile("" ::: "memory");
  return wp_slot_content(tables, entry->slot) == entry->content;
}

// `step` if `value` <= `limit`, else 0, for values below 2^63. A search without branches has no
// mispredictions, and one path for the verifier rather than thousands.
WP_INLINE __u64 wp_step_if_at_most(__u64 value, __u64 limit, __u64 step) {
  __s64 difference = (__s64)(value - limit - 1);
  WP_OPAQUE(difference);
  difference >>= 63;
  WP_OPAQUE(difference);
  return step & (__u64)difference;
}

WP_INLINE __u64 wp_chunk_rules_offset(__u64 row_count) {
  return (sizeof(struct wp_chunk) + row_count * sizeof(struct wp_row) + 15) & ~15ULL;
}

// Returns 0 if the chunk is not loaded.
WP_INLINE int wp_find_rule(const struct wp_tables* tables, __u32 binary, __u32 offset,
                           struct wp_rule* rule) {
  struct wp_entry entry;
  if (!wp_find_entry(tables, wp_chunk_key(binary, offset), &entry)) return 0;
  const __u64 chunk = wp_entry_position(&entry);
  const __u64 wanted = offset & ((1 << WP_CHUNK_BITS) - 1);
  const __u16* block =
      (const __u16*)wp_pool_at(tables, chunk + __builtin_offsetof(struct wp_chunk, block_rows) +
                                           (wanted >> WP_BLOCK_BITS) * 2);
  __u64 row = chunk + sizeof(struct wp_chunk) + block[0] * sizeof(struct wp_row);
  __u64 count = block[1] - block[0] + 1;
  const __u64 row_count = ((const struct wp_chunk*)wp_pool_at(tables, chunk))->last_row + 1;
  const __u64 rules = chunk + wp_chunk_rules_offset(row_count);
  // These lines are rarely in any cache. Touched now, they arrive together and not one by one.
  wp_touch(tables, rules);
  for (__u64 quarter = 0; quarter <= 4; ++quarter) wp_touch(tables, row + count * quarter);
  for (int round = 0; round <= WP_BLOCK_BITS && count > 1; ++round) {
    const __u64 step = count / 2 * sizeof(struct wp_row);
    const struct wp_row* middle = (const struct wp_row*)wp_pool_at(tables, row + step);
    row += wp_step_if_at_most(middle->offset, wanted, step);
    count -= count / 2;
  }
  const __u64 index = ((const struct wp_row*)wp_pool_at(tables, row))->rule;
  *rule = *(const struct wp_rule*)wp_pool_at(tables, rules + index * sizeof(struct wp_rule));
  return wp_entry_stands(tables, &entry);
}

// Searches the process table at `position`. Returns 0 if `address` is in no mapping.
WP_INLINE int wp_find_mapping(const struct wp_tables* tables, __u64 position, __u64 address,
                              struct wp_mapping* mapping) {
  __u64 count = ((const struct wp_process*)wp_pool_at(tables, position))->mapping_count;
  if (count == 0) return 0;
  __u64 at = position + sizeof(struct wp_process);
  for (int round = 0; (1 << round) < WP_MAX_MAPPINGS && count > 1; ++round) {
    const __u64 step = count / 2 * sizeof(struct wp_mapping);
    const struct wp_mapping* middle = (const struct wp_mapping*)wp_pool_at(tables, at + step);
    at += wp_step_if_at_most(middle->start, address, step);
    count -= count / 2;
  }
  *mapping = *(const struct wp_mapping*)wp_pool_at(tables, at);
  return address >= mapping->start && address < mapping->end;
}
