// What the walk knows of x86-64 and arm64. Compiles for BPF and for the host.
// Registers go by their DWARF numbers.
#pragma once

#include <linux/types.h>

#define WP_INLINE static inline __attribute__((always_inline))

// Keeps the compiler from knowing a value. Without it clang turns masks into branches, or drops a
// mask that the verifier needs to see.
#define WP_OPAQUE(value) __asm__ volatile("" : "+r"(value))

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define WP_X86_64 1
#elif defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define WP_ARM64 1
#else
#error "wideprof runs on x86-64 and arm64"
#endif

// How far a function with no unwind table has come in building or dropping its frame record.
enum wp_frame_state {
  WP_FRAME_BUILT,   // the frame pointer is its own
  WP_FRAME_ABSENT,  // the stack is as the call left it
  WP_FRAME_PUSHED,  // the record is on top of the stack, and the frame pointer still the caller's
};

#ifdef WP_X86_64

enum {
  WP_REG_RESULT = 0,
  WP_REG_BASE = 3,  // rbx: the dynamic linker's lazy binding keeps its frame address there
  WP_REG_FP = 6,
  WP_REG_SP = 7,
  WP_REG_PC = 16,
  WP_REG_COUNT = 17,
  WP_REG_LINK = 0xff,  // none: a call pushes the return address
  WP_RED_ZONE_BYTES = 128,
  WP_SIGNAL_STACK_BASE_SLOT = 16,  // uc_stack.ss_sp, counted as in wp_signal_slot
  // The frame record is the top of its frame, so it gives the caller's stack pointer.
  WP_FRAME_RECORD_GIVES_SP = 1,
};

// Where the kernel saved a register, from the stack pointer of the signal trampoline.
WP_INLINE __u64 wp_signal_slot(__u32 reg) {
  // struct sigcontext has r8 to r15 first, then rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip.
  const __u64 word = reg < 8 ? (0xfa89becdU >> (reg * 4)) & 15 : reg < 16 ? reg - 8 : 16;
  return 40 + word * 8;
}

// `code` is the next four bytes to be run.
WP_INLINE enum wp_frame_state wp_frame_state_at(__u32 code) {
  const __u32 first = code & 0xff;
  // push %rbp; ret; endbr64
  if (first == 0x55 || first == 0xc3 || code == 0xfa1e0ff3) return WP_FRAME_ABSENT;
  // mov %rsp,%rbp
  if ((code & 0xffffff) == 0xe58948) return WP_FRAME_PUSHED;
  return WP_FRAME_BUILT;
}

#else

enum {
  WP_REG_RESULT = 0,
  WP_REG_BASE = 19,  // what compilers take when the frame pointer is not enough
  WP_REG_FP = 29,
  WP_REG_LINK = 30,
  WP_REG_SP = 31,
  WP_REG_PC = 32,
  WP_REG_COUNT = 33,
  WP_RED_ZONE_BYTES = 0,
  WP_SIGNAL_STACK_BASE_SLOT = 128 + 16,
  // The frame record may lie anywhere in its frame.
  WP_FRAME_RECORD_GIVES_SP = 0,
};

// After the siginfo, the head of the ucontext and the fault address: x0 to x30, sp and pc.
WP_INLINE __u64 wp_signal_slot(__u32 reg) { return 128 + 176 + 8 + (__u64)reg * 8; }

WP_INLINE enum wp_frame_state wp_frame_state_at(__u32 code) {
  // stp x29, x30, [sp, #-N]!; ret; paciasp; autiasp; bti c
  if ((code & 0xffe07fff) == 0xa9a07bfd || code == 0xd65f03c0 || code == 0xd503233f ||
      code == 0xd50323bf || code == 0xd503245f) {
    return WP_FRAME_ABSENT;
  }
  // mov x29, sp
  if (code == 0x910003fd) return WP_FRAME_PUSHED;
  return WP_FRAME_BUILT;
}

#endif
