// bpf_spinner NAME MS: loads a BPF program of that name, and spends that long running it.
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char** argv) {
  const long ms = Argument(argc, argv, 2);
  // Emulators take interrupts only at branches, so the program is a loop.
  const struct bpf_insn code[] = {
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 500},
      {.code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},
      {.code = BPF_JMP | BPF_JNE | BPF_K, .off = -2},
      {.code = BPF_JMP | BPF_EXIT},
  };
  static union bpf_attr load;
  load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
  load.insn_cnt = sizeof code / sizeof code[0];
  load.insns = (uintptr_t)code;
  load.license = (uintptr_t)"";
  strncpy(load.prog_name, argv[1], sizeof load.prog_name - 1);
  const long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
  Require(program >= 0, "loading");

  static char packet[64];
  FOR_CPU_TIME(ms) {
    static union bpf_attr run;
    run.test.prog_fd = program;
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = 1000;
    Require(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) == 0, "running");
  }
  return 0;
}
