// signals plain|nested|altstack|fault MS: spins in a signal handler.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static long spin_ms;
static char alternate_stack[128 << 10];

// Never returns, since the fault would only come again.
FRAME void Handler(int signal) {
  (void)signal;
  Spin(spin_ms);
  PrintUsage();
  _exit(0);
}

FRAME void OuterHandler(int signal) {
  (void)signal;
  raise(SIGUSR1);
}

FRAME void Raise(int signal) { raise(signal); }

// Faults at its first byte. An unwinder that takes that address for a return address, and steps
// back from it, lands in the function before.
void Fault(void);
__asm__(
    ".pushsection .text\n"
    ".globl Fault\n"
    ".type Fault, %function\n"
    "Fault: .cfi_startproc\n"
#if defined(__x86_64__)
    "ud2\n"
#else
    "udf #0\n"
#endif
    ".cfi_endproc\n"
    ".size Fault, . - Fault\n"
    ".popsection\n");

int main(int argc, char** argv) {
  spin_ms = Argument(argc, argv, 2);
  const char* mode = argv[1];
  if (strcmp(mode, "altstack") == 0) {
    const stack_t stack = {.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack};
    Require(sigaltstack(&stack, NULL) == 0, "sigaltstack");
  }
  const struct sigaction spin = {.sa_handler = Handler, .sa_flags = SA_ONSTACK};
  sigaction(SIGUSR1, &spin, NULL);
  sigaction(SIGILL, &spin, NULL);
  sigaction(SIGUSR2, &(struct sigaction){.sa_handler = OuterHandler}, NULL);

  if (strcmp(mode, "fault") == 0) Fault();
  Raise(strcmp(mode, "nested") == 0 ? SIGUSR2 : SIGUSR1);
  return 1;
}
