// The walk from a frame to its caller. Compiles for BPF and for the host, so the kernel, the
// fallback in user space and the unit tests all run this code.
//
// The includer first defines `struct wp_walk`, with a `struct wp_cursor cursor`, and its ways to
// reach the process. All but the first return 0 on failure:
//
//   // WP_END_NOT_YET with the rule, or else WP_END_NOT_LOADED or WP_END_UNMAPPED_ADDRESS.
//   int wp_rule_for(struct wp_walk *, __u64 address, struct wp_rule *);
//   int wp_read_stack(struct wp_walk *, __u64 address, __u64 *word);
//   __u32 wp_read_code(struct wp_walk *, __u64 address);
//   int wp_emit_frame(struct wp_walk *, __u64 address, __u64 sp);
//   __u64 wp_address_mask(void);
#pragma once

#include "bpf/abi.h"
#include "bpf/tables.h"

// For the rarer steps. In BPF they are global functions, which keeps them out of the hot loop and
// has them verified once; the verifier then wants their pointers checked for null.
#ifdef __bpf__
#define WP_APART __attribute__((noinline))
#else
#define WP_APART static inline
#endif

// No sane frame is larger, so a frame pointer that leads further is just a number.
enum { WP_MAX_FRAME_RECORD_DISTANCE = 64 << 20 };

// Returns 0 if the register's value is not known in this frame.
WP_INLINE int wp_read_register(const struct wp_cursor* cursor, __u64 reg, __u64* value) {
  if (!cursor->interrupted && reg != WP_REG_SP && reg != WP_REG_FP && reg != WP_REG_BASE) return 0;
  WP_OPAQUE(reg);
  if (reg >= WP_REG_COUNT) return 0;
  *value = cursor->regs[reg];
  return 1;
}

WP_INLINE int wp_move_to_caller(struct wp_cursor* cursor, __u64 return_address, __u64 sp,
                                __u32 by_frame_pointer) {
  cursor->regs[WP_REG_PC] = return_address & wp_address_mask();
  cursor->regs[WP_REG_SP] = sp;
  cursor->interrupted = 0;
  cursor->came_by_frame_pointer = by_frame_pointer;
  return WP_END_NOT_YET;
}

WP_INLINE int wp_compute_cfa(struct wp_walk* walk, const struct wp_rule* rule, __u64* cfa) {
  const struct wp_cursor* cursor = &walk->cursor;
  if (!WP_FRAME_RECORD_GIVES_SP && cursor->came_by_frame_pointer &&
      rule->cfa_register == WP_REG_SP) {
    // The stack pointer is only a lower bound here, but the frame pointer points at this frame's
    // record, whose place in the frame the rule gives.
    if (!(rule->flags & WP_FP_SAVED)) return WP_END_NO_UNWIND_INFO;
    *cfa = cursor->regs[WP_REG_FP] - rule->return_offset - rule->fp_offset;
    return WP_END_NOT_YET;
  }
  if (!wp_read_register(cursor, rule->cfa_register, cfa)) return WP_END_UNSUPPORTED_RULE;
  *cfa += rule->cfa_offset;
  if (rule->flags & WP_CFA_INDEXED) {
    __u64 index = 0;
    if (!wp_read_register(cursor, rule->other_register, &index)) return WP_END_UNSUPPORTED_RULE;
    *cfa += index * 8;
  }
  if (rule->flags & WP_CFA_LOADED) {
    if (!wp_read_stack(walk, *cfa, cfa)) return WP_END_UNREADABLE_STACK;
    *cfa += rule->cfa_addend;
  }
  return WP_END_NOT_YET;
}

WP_INLINE int wp_step_by_rule(struct wp_walk* walk, const struct wp_rule* rule) {
  struct wp_cursor* cursor = &walk->cursor;
  __u64 cfa = 0;
  const int end = wp_compute_cfa(walk, rule, &cfa);
  if (end != WP_END_NOT_YET) return end;
  // Callers lie further up the stack, which rules out cycles. Only a frame that was interrupted
  // can be without any stack of its own.
  if (cfa + cursor->interrupted <= cursor->regs[WP_REG_SP]) return WP_END_UNSUPPORTED_RULE;

  __u64 return_address = 0;
  if (rule->flags & WP_RETURN_IN_REGISTER) {
    if (!wp_read_register(cursor, rule->other_register, &return_address)) {
      return WP_END_UNSUPPORTED_RULE;
    }
    // A program's first instruction comes before its table says that it has no caller.
    if (return_address == 0 && rule->other_register == WP_REG_LINK) return WP_END_COMPLETE;
  } else if (!wp_read_stack(walk, cfa + rule->return_offset, &return_address)) {
    return WP_END_UNREADABLE_STACK;
  }

  // A register that can't be restored becomes 0, which fails only the callers that need it.
  if (rule->flags & (WP_FP_SAVED | WP_FP_SAVED_AT_FP)) {
    const __u64 base =
        rule->flags & WP_FP_SAVED ? cfa + rule->return_offset : cursor->regs[WP_REG_FP];
    if (!wp_read_stack(walk, base + rule->fp_offset, &cursor->regs[WP_REG_FP])) {
      cursor->regs[WP_REG_FP] = 0;
    }
  } else if (rule->flags & WP_FP_LOST) {
    cursor->regs[WP_REG_FP] = 0;
  }
  if (rule->flags & WP_BASE_SAVED) {
    if (!wp_read_stack(walk, cfa + (__s64)rule->base_slot * 8, &cursor->regs[WP_REG_BASE])) {
      cursor->regs[WP_REG_BASE] = 0;
    }
  } else if (rule->flags & WP_BASE_LOST) {
    cursor->regs[WP_REG_BASE] = 0;
  }
  return wp_move_to_caller(cursor, return_address, cfa, 0);
}

WP_APART int wp_step_by_frame_pointer(struct wp_walk* walk) {
  if (!walk) return WP_END_NO_UNWIND_INFO;
  struct wp_cursor* cursor = &walk->cursor;
  const __u64 sp = cursor->regs[WP_REG_SP];
  const enum wp_frame_state state =
      cursor->interrupted ? wp_frame_state_at(wp_read_code(walk, cursor->regs[WP_REG_PC]))
                          : WP_FRAME_BUILT;
  __u64 return_address = 0;
  if (state == WP_FRAME_ABSENT) {
    if (wp_read_register(cursor, WP_REG_LINK, &return_address)) {
      return wp_move_to_caller(cursor, return_address, sp, !WP_FRAME_RECORD_GIVES_SP);
    }
    if (!wp_read_stack(walk, sp, &return_address)) return WP_END_UNREADABLE_STACK;
    return wp_move_to_caller(cursor, return_address, sp + 8, 0);
  }
  const __u64 record = state == WP_FRAME_PUSHED ? sp : cursor->regs[WP_REG_FP];
  // Both ABIs end the chain with 0. Anywhere else, 0 is just what the register happened to hold.
  if (record == 0 && cursor->came_by_frame_pointer) return WP_END_COMPLETE;
  if (record - sp > WP_MAX_FRAME_RECORD_DISTANCE ||
      !wp_read_stack(walk, record + 8, &return_address) ||
      !wp_read_stack(walk, record, &cursor->regs[WP_REG_FP])) {
    return WP_END_NO_UNWIND_INFO;
  }
  cursor->regs[WP_REG_BASE] = 0;
  return wp_move_to_caller(cursor, return_address, record + 16, 1);
}

// Restores one of the registers that the kernel saved at `frame` for a signal handler.
WP_APART int wp_restore_signal_register(struct wp_walk* walk, __u64 frame, __u64 reg) {
  __u64 value = 0;
  if (!walk || !wp_read_stack(walk, frame + wp_signal_slot(reg), &value)) return 0;
  WP_OPAQUE(reg);
  if (reg < WP_REG_COUNT) walk->cursor.regs[reg] = value;
  return 1;
}

WP_APART int wp_step_out_of_signal(struct wp_walk* walk) {
  if (!walk) return WP_END_UNREADABLE_STACK;
  const __u64 frame = walk->cursor.regs[WP_REG_SP];
  for (__u64 reg = 0; reg < WP_REG_COUNT; ++reg) {
    if (!wp_restore_signal_register(walk, frame, reg)) return WP_END_UNREADABLE_STACK;
  }
  walk->cursor.interrupted = 1;
  walk->cursor.came_by_frame_pointer = 0;
  return WP_END_NOT_YET;
}

// The address that stands for the cursor's frame. A caller's is inside its call, since the return
// address may be another function's first byte.
WP_INLINE __u64 wp_frame_address(const struct wp_cursor* cursor) {
  return cursor->regs[WP_REG_PC] - !cursor->interrupted;
}

// Emits the cursor's frame and moves to its caller. Returns WP_END_NOT_YET, or why the stack ends.
// After WP_END_NOT_LOADED nothing has changed, and the walk can go on once the table is there.
WP_INLINE int wp_walk_one_frame(struct wp_walk* walk) {
  struct wp_cursor* cursor = &walk->cursor;
  const __u64 address = wp_frame_address(cursor);
  struct wp_rule rule = {0};
  const int found = wp_rule_for(walk, address, &rule);
  if (found == WP_END_NOT_LOADED) return found;
  // No call precedes the signal trampoline: the kernel made up that return address.
  if (!wp_emit_frame(walk, rule.kind == WP_RULE_SIGNAL ? cursor->regs[WP_REG_PC] : address,
                     cursor->regs[WP_REG_SP])) {
    return WP_END_TRUNCATED;
  }
  if (found != WP_END_NOT_YET) return found;
  if (rule.kind == WP_RULE_CLONE && cursor->regs[WP_REG_RESULT] == 0) return WP_END_COMPLETE;
  switch (rule.kind) {
    case WP_RULE_FRAME:
    case WP_RULE_CLONE:
      return wp_step_by_rule(walk, &rule);
    case WP_RULE_NONE:
      return wp_step_by_frame_pointer(walk);
    case WP_RULE_SIGNAL:
      return wp_step_out_of_signal(walk);
    case WP_RULE_OUTERMOST:
      return WP_END_COMPLETE;
    case WP_RULE_UNREADABLE:
      return WP_END_UNREADABLE_BINARY;
    default:
      return WP_END_UNSUPPORTED_RULE;
  }
}
