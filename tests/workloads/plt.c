// Run > CallStub > the PLT stub of getppid, whose slot is made to point back at the stub.
// Built as non-PIE, where the address of a library's function is that of its stub.
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "workload.h"

INLINE uintptr_t DynamicEntry(long tag) {
  const Elf64_Dyn* entry = _DYNAMIC;
  while (entry->d_tag != tag) ++entry;
  return entry->d_un.d_ptr;
}

INLINE void** SlotOf(const char* name) {
  const Elf64_Sym* symbols = (const Elf64_Sym*)DynamicEntry(DT_SYMTAB);
  const char* names = (const char*)DynamicEntry(DT_STRTAB);
  const Elf64_Rela* slot = (const Elf64_Rela*)DynamicEntry(DT_JMPREL);
  while (strcmp(names + symbols[ELF64_R_SYM(slot->r_info)].st_name, name) != 0) ++slot;
  return (void**)slot->r_offset;
}

FRAME void CallStub(void) { Keep((void*)(long)getppid()); }

FRAME void Run(long ms) {
  *SlotOf("getppid") = (void*)getppid;
  // The timer's signal ends the process. Its number becomes the exit status.
  signal(SIGPROF, _exit);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {ms / 1000, ms % 1000 * 1000}}, NULL);
  CallStub();
}
