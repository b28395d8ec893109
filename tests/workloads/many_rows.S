#include "assembly.inc"

// Three million unwind rows, all of which run: two million in a thousand FDEs, which fall through
// to each other, and a million in one.
.macro rows count
  .rept \count / 2
    grow_stack 16
    grow_stack -16
  .endr
.endm

begin_function Table
  .rept 1000
    rows 2000
    .cfi_endproc
    .cfi_startproc
  .endr
  rows 1000000
  ret
end_function Table
