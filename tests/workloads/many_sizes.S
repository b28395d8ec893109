#include "assembly.inc"

// Twenty thousand FDEs that fall through to each other, each with a larger frame than the last.
begin_function Table
  .set bytes, 0
  .rept 20000
    .set bytes, bytes + 16
    grow_stack (bytes&~0xfff)
    grow_stack (bytes&0xfff)
    count_down
    grow_stack -(bytes&0xfff)
    grow_stack -(bytes&~0xfff)
    .cfi_endproc
    .cfi_startproc
  .endr
  ret
end_function Table
