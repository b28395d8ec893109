#include "assembly.inc"

// The caller's stack pointer is saved at the realigned one, and is in no register.
// The expression is DW_CFA_def_cfa_expression: DW_OP_breg(sp) 0, DW_OP_deref, DW_OP_plus_uconst.
begin_function HandAligned
#if defined(__x86_64__)
  mov %rsp, %rax
  .cfi_def_cfa_register %rax
  sub $200, %rsp
  and $-64, %rsp
  mov %rax, (%rsp)
  .cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8
  count_down
  call *%rsi
  mov (%rsp), %rsp
  .cfi_def_cfa %rsp, 8
#else
  stp x29, x30, [sp, #-16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x10, sp
  .cfi_def_cfa_register x10
  sub x11, sp, #208
  and sp, x11, #-64
  str x10, [sp]
  .cfi_escape 0x0f, 5, 0x8f, 0, 0x06, 0x23, 16
  count_down
  blr x1
  ldr x10, [sp]
  mov sp, x10
  .cfi_def_cfa sp, 16
  ldp x29, x30, [sp], #16
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
#endif
  ret
end_function HandAligned
