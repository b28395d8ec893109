#include "userspace/sampler/bpf_object.h"

#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace wideprof {
namespace {

std::string& FirstWarning() {
  static std::string warning;
  return warning;
}

int KeepMessage(libbpf_print_level level, const char* format, va_list arguments) {
  if (level == LIBBPF_DEBUG) return 0;
  if (std::getenv("WIDEPROF_BPF_LOG") != nullptr) return std::vfprintf(stderr, format, arguments);
  if (level == LIBBPF_WARN && FirstWarning().empty()) {
    char text[200];
    std::vsnprintf(text, sizeof text, format, arguments);
    const absl::string_view message = absl::StripPrefix(text, "libbpf: ");
    FirstWarning() = std::string(message.substr(0, message.find('\n')));
  }
  return 0;
}

}  // namespace

void CaptureBpfLog() {
  FirstWarning().clear();
  libbpf_set_print(KeepMessage);
}

absl::Status BpfError(absl::string_view what) {
  const bool denied = errno == EPERM;
  std::string message(ErrnoError(what).message());
  if (denied) {
    return absl::PermissionDeniedError(
        absl::StrCat(message, ". A seccomp filter or security module forbids BPF here"));
  }
  if (!FirstWarning().empty()) {
    absl::StrAppend(&message, " (", FirstWarning(), "). WIDEPROF_BPF_LOG=1 shows the kernel's log");
  }
  return absl::UnavailableError(message);
}

absl::Status LoadBpfObject(bpf_object_skeleton* skeleton) {
  if (bpf_object__load_skeleton(skeleton) != 0) return BpfError("can't load the BPF programs");
  malloc_trim(0);
  return absl::OkStatus();
}

absl::StatusOr<BpfLink> AttachBpfProgram(const bpf_program* program) {
  BpfLink link(bpf_program__attach(program), bpf_link__destroy);
  if (!link) return BpfError(absl::StrCat("can't attach to ", bpf_program__section_name(program)));
  return link;
}

absl::StatusOr<SharedMemory> MapBpfArray(const bpf_map* array) {
  return SharedMemory::Map(bpf_map__fd(array),
                           size_t{bpf_map__value_size(array)} * bpf_map__max_entries(array));
}

}  // namespace wideprof
