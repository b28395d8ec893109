#include "assembly.inc"

// Spins under one absurd unwind rule after another.
.macro spin_and_start_over
  count_down
  .cfi_endproc
  .cfi_startproc
.endm

begin_function Table
  // An expression that jumps back to its own start (DW_OP_skip -3).
  .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff
  spin_and_start_over
  // One that pushes for ever (DW_OP_lit0, DW_OP_skip -4).
  .cfi_escape 0x0f, 4, 0x30, 0x2f, 0xfc, 0xff
  spin_and_start_over
  // One that divides by zero (DW_OP_lit1, DW_OP_lit0, DW_OP_div).
  .cfi_escape 0x0f, 3, 0x31, 0x30, 0x1b
  spin_and_start_over
  // A frame of no size that returns to itself.
  .cfi_def_cfa_offset 0
#if defined(__x86_64__)
  .cfi_same_value %rip
#else
  .cfi_register x30, 32
#endif
  spin_and_start_over
  // States that are remembered and never restored (DW_CFA_remember_state).
  .rept 100000
    .cfi_escape 0x0a
  .endr
  spin_and_start_over
  // A state that is restored and was never remembered (DW_CFA_restore_state).
  .cfi_escape 0x0b
  spin_and_start_over
  ret
end_function Table
