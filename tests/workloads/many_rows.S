// Three million unwind rows, all of which run: two million in a thousand FDEs, which fall through
// to each other, and a million in one. Code and table are written as data, since the assembler
// takes ten seconds over that many directives.

#if defined(__x86_64__)
#define GROW_AND_SHRINK .short 0x5850  // push %rax; pop %rax
#define INSTRUCTION_BYTES 1
#define RETURN_COLUMN 16
#define RULES_AT_ENTRY 0x0c, 7, 8, 0x90, 1  // CFA = rsp + 8, and the return address is below it
#define OFFSET_AT_ENTRY 8
#else
#define GROW_AND_SHRINK .quad 0x910043ffd10043ff  // sub sp, sp, #16; add sp, sp, #16
#define INSTRUCTION_BYTES 4
#define RETURN_COLUMN 30
#define RULES_AT_ENTRY 0x0c, 31, 0  // CFA = sp
#define OFFSET_AT_ENTRY 0
#endif

  .section .eh_frame, "a"
  .balign 8
.Lcie:
  .long 2f - 1f
1:
  .long 0
  .byte 1
  .asciz "zR"
  .byte INSTRUCTION_BYTES, 0x78, RETURN_COLUMN, 1, 0x1b, RULES_AT_ENTRY
  .balign 8, 0
2:

.macro rows count, last_instruction:vararg
  .text
3:
  .rept \count / 2
    GROW_AND_SHRINK
  .endr
  \last_instruction
4:
  .section .eh_frame
  .long 2f - 1f
1:
  .long . - .Lcie, 3b - ., 4b - 3b
  .byte 0
  // Twice DW_CFA_advance_loc 1, DW_CFA_def_cfa_offset.
  .rept \count / 2
    .byte 0x41, 0x0e, 16, 0x41, 0x0e, OFFSET_AT_ENTRY
  .endr
  .balign 8, 0
2:
.endm

  .text
  .balign 4
  .globl Table
  .type Table, %function
Table:
  .rept 1000
    rows 2000
  .endr
  rows 1000000, ret
  .text
  .size Table, . - Table
  .section .note.GNU-stack, "", %progbits
