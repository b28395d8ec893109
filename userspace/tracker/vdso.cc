#include "userspace/tracker/vdso.h"

#include <elf.h>
#include <sys/auxv.h>

namespace wideprof {

absl::string_view VdsoImage() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  // The section headers are the image's last part.
  return {reinterpret_cast<const char*>(header),
          header->e_shoff + size_t{header->e_shnum} * header->e_shentsize};
}

}  // namespace wideprof
