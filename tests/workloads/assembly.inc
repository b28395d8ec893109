// Assembler macros that hide the architecture.

.macro begin_function name
  .text
  .globl \name
  .type \name, %function
\name:
  .cfi_startproc
.endm

.macro end_function name
  .cfi_endproc
  .size \name, . - \name
  .section .note.GNU-stack, "", %progbits
.endm

// Counts the function's first argument down to zero, in a scratch register.
.macro count_down
#if defined(__x86_64__)
  mov %rdi, %rcx
1:
  dec %rcx
  jnz 1b
#else
  mov x9, x0
1:
  subs x9, x9, #1
  b.ne 1b
#endif
.endm

// Moves the stack pointer in one instruction, which makes one unwind row.
.macro grow_stack bytes
#if defined(__x86_64__)
  sub $\bytes, %rsp
#else
  sub sp, sp, #\bytes
#endif
  .cfi_adjust_cfa_offset \bytes
.endm
