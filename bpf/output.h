// The way from BPF to user space: a buffer per CPU, which is drained at leisure, and a doorbell.
#pragma once

#include "bpf/kernel.h"

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __type(key, __u32);
  __type(value, __u32);
} wp_records SEC(".maps"), wp_doorbells SEC(".maps");

// Set by user space before it drains. Waking costs an interrupt, so it is done once per drain.
__u32 doorbell_armed;

// Declares a record with its type in front, placed so that both are aligned here and in the buffer.
#define WP_OUTGOING(record_type) \
  struct {                       \
    __u32 padding;               \
    __u32 type;                  \
    record_type record;          \
  }

// Sends the first `bytes` of the record that follows `type` in a WP_OUTGOING. Returns 0 if the
// buffer is full.
WP_INLINE int wp_send(void* context, __u32* type, enum wp_record_type value, __u64 bytes) {
  *type = value;
  return bpf_perf_event_output(context, &wp_records, BPF_F_CURRENT_CPU, type,
                               sizeof *type + bytes) == 0;
}

WP_INLINE void wp_wake_user_space(void* context) {
  if (!doorbell_armed) return;
  doorbell_armed = 0;
  __u32 nothing = 0;
  bpf_perf_event_output(context, &wp_doorbells, BPF_F_CURRENT_CPU, &nothing, sizeof nothing);
}
