// What loading any of our BPF objects takes, around bpftool's generated skeletons.
#pragma once

#include <bpf/libbpf.h>

#include <memory>

#include "userspace/base/file.h"

namespace wideprof {

inline constexpr char kKernelTypesPath[] = "/sys/kernel/btf/vmlinux";

// A skeleton that unloads when destroyed. Nothing is pinned, so the same happens if we are killed.
template <typename Skeleton>
using BpfObject = std::unique_ptr<Skeleton, void (*)(Skeleton*)>;

using BpfLink = std::unique_ptr<bpf_link, int (*)(bpf_link*)>;

// False under lockdown=confidentiality.
bool MayReadKernelMemory();

// The options for a skeleton's open_opts. From here libbpf's messages are kept for BpfError, or all
// printed if WIDEPROF_BPF_LOG is set.
const bpf_object_open_opts* PrepareToOpenBpfObject();

// "<what>: <errno's text>", and libbpf's first complaint. A denial is kPermissionDenied.
absl::Status BpfError(absl::string_view what);

// Loads the object, and gives back the megabytes that libbpf needed for it.
absl::Status LoadBpfObject(bpf_object_skeleton* skeleton);

absl::StatusOr<BpfLink> AttachBpfProgram(const bpf_program* program);

absl::StatusOr<SharedMemory> MapBpfArray(const bpf_map* array);

}  // namespace wideprof
