#include "userspace/sampler/bpf_object.h"

#include <bpf/bpf.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"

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

// Lockdown takes bpf_probe_read_kernel away. libbpf takes that for an old kernel, and turns every
// probe read into the legacy one, which is gone too. Reading user memory is still allowed, and the
// programs then have no live read of the kernel's.
// NOLINTNEXTLINE(google-runtime-int): libbpf's type
int RestoreUserReads(bpf_program* program, bpf_prog_load_opts* /*options*/, long /*cookie*/) {
  for (bpf_insn& each : absl::MakeSpan(const_cast<bpf_insn*>(bpf_program__insns(program)),
                                       bpf_program__insn_cnt(program))) {
    if (each.code == (BPF_JMP | BPF_CALL) && each.src_reg == 0 && each.imm == BPF_FUNC_probe_read) {
      each.imm = BPF_FUNC_probe_read_user;
    }
  }
  return 0;
}

}  // namespace

bool MayReadKernelMemory() {
  // bpf_probe_read_kernel(the stack, 8, NULL)
  const bpf_insn code[] = {
      {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
      {.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
      {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
      {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
      {.code = BPF_JMP | BPF_EXIT},
  };
  return Fd(bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "wp_probe", "Dual BSD/GPL", code,
                          std::size(code), nullptr))
      .valid();
}

const bpf_object_open_opts* PrepareToOpenBpfObject() {
  [[maybe_unused]] static const int handler = [] {
    const libbpf_prog_handler_opts options = {.sz = sizeof options,
                                              .prog_prepare_load_fn = RestoreUserReads};
    return libbpf_register_prog_handler("perf_event", BPF_PROG_TYPE_PERF_EVENT, {}, &options);
  }();
  FirstWarning().clear();
  libbpf_set_print(KeepMessage);
  // Otherwise a type that this kernel lacks is looked for in every module, which is slow, and fails
  // without CAP_SYS_ADMIN.
  static const bpf_object_open_opts options = {.sz = sizeof options,
                                               .btf_custom_path = kKernelTypesPath};
  return &options;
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
