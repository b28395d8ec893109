// The loaded programs of bpf/sampler.bpf.c, and user space's side of their maps.
#pragma once

#include <memory>
#include <string>

#include "absl/types/span.h"
#include "bpf/abi.h"
#include "userspace/sampler/bpf_object.h"

struct wp_sampler;

namespace wideprof {

class SamplerPrograms {
 public:
  static absl::StatusOr<std::unique_ptr<SamplerPrograms>> Load(const wp_host& host,
                                                               uint64_t copy_budget_bytes);
  ~SamplerPrograms();

  // Makes two BPF output events the ones that `cpu` writes its records to and rings.
  absl::Status SetOutputs(int cpu, int records_fd, int doorbell_fd);

  // Has the sampling program run at each firing of a perf event, while the result is open.
  absl::StatusOr<Fd> Attach(int event_fd, uint64_t cookie);

  // Has children inherit the marks in `marks_fd`, while the result lives.
  absl::StatusOr<BpfLink> AttachToForks();
  int marks_fd() const;

  // The kernel reads these meanwhile.
  wp_event& event(int slot);
  wp_subscription& subscription(uint32_t number);
  wp_tables& tables() const { return *tables_.as<wp_tables>(); }
  // The kernel writes these meanwhile.
  absl::Span<wp_cpu> cpus() const { return {cpus_.as<wp_cpu>(), cpus_.size() / sizeof(wp_cpu)}; }

  // Lets the next sample that needs user space wake it.
  void ArmDoorbell();
  // Has every cgroup's path sent again.
  void ForgetCgroups();

  // "function+0xOFFSET/0xSIZE [module]", or something else if the kernel knows no name.
  std::string NameKernelAddress(uint64_t address);

 private:
  SamplerPrograms();

  BpfObject<wp_sampler> object_;
  SharedMemory tables_;
  SharedMemory cpus_;
};

}  // namespace wideprof
