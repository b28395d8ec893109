#include "userspace/sampler/programs.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <atomic>

#include "bpf/sampler.skel.h"
#include "userspace/sampler/cpus.h"

namespace wideprof {

SamplerPrograms::SamplerPrograms()
    : object_(wp_sampler__open_opts(PrepareToOpenBpfObject()), wp_sampler__destroy) {}
SamplerPrograms::~SamplerPrograms() = default;

absl::StatusOr<std::unique_ptr<SamplerPrograms>> SamplerPrograms::Load(const wp_host& host,
                                                                       uint64_t copy_budget_bytes) {
  std::unique_ptr<SamplerPrograms> programs(new SamplerPrograms);
  wp_sampler* object = programs->object_.get();
  if (object == nullptr) return BpfError("can't open the BPF programs");
  object->rodata->host = host;
  object->rodata->copy_budget_bytes = copy_budget_bytes;
  bpf_map__set_max_entries(object->maps.wp_cpus, CpuLimit());
  bpf_map__set_max_entries(object->maps.wp_scratch, CpuLimit());
  RETURN_IF_ERROR(LoadBpfObject(object->skeleton));
  ASSIGN_OR_RETURN(programs->tables_, MapBpfArray(object->maps.wp_unwind_tables));
  ASSIGN_OR_RETURN(programs->cpus_, MapBpfArray(object->maps.wp_cpus));
  return programs;
}

absl::Status SamplerPrograms::SetOutputs(int cpu, int records_fd, int doorbell_fd) {
  if (bpf_map_update_elem(bpf_map__fd(object_->maps.wp_records), &cpu, &records_fd, 0) != 0 ||
      bpf_map_update_elem(bpf_map__fd(object_->maps.wp_doorbells), &cpu, &doorbell_fd, 0) != 0) {
    return BpfError("can't give the BPF programs their buffers");
  }
  return absl::OkStatus();
}

absl::StatusOr<Fd> SamplerPrograms::Attach(int event_fd, uint64_t cookie) {
  bpf_link_create_opts options{};
  options.sz = sizeof options;
  options.perf_event.bpf_cookie = cookie;
  Fd link(bpf_link_create(bpf_program__fd(object_->progs.wp_on_firing), event_fd, BPF_PERF_EVENT,
                          &options));
  if (!link.valid()) return BpfError("can't attach the BPF program to a perf event");
  return link;
}

absl::StatusOr<BpfLink> SamplerPrograms::AttachToForks() {
  return AttachBpfProgram(object_->progs.wp_inherit_mark);
}

int SamplerPrograms::marks_fd() const { return bpf_map__fd(object_->maps.wp_marks); }

wp_event& SamplerPrograms::event(int slot) { return object_->bss->events[slot]; }

wp_subscription& SamplerPrograms::subscription(uint32_t number) {
  return object_->bss->subscriptions[number];
}

void SamplerPrograms::ArmDoorbell() {
  std::atomic_ref armed(object_->bss->doorbell_armed);
  if (armed.load(std::memory_order_relaxed) == 0) armed.store(1);
}

void SamplerPrograms::ForgetCgroups() {
  std::ranges::fill(object_->bss->known_cgroups, 0);
  for (wp_cpu& cpu : cpus()) cpu.known_cgroup = 0;
}

std::string SamplerPrograms::NameKernelAddress(uint64_t address) {
  wp_kernel_symbol& symbol = object_->bss->kernel_symbol;
  symbol.address = address;
  bpf_test_run_opts options{};
  options.sz = sizeof options;
  if (bpf_prog_test_run_opts(bpf_program__fd(object_->progs.wp_name_address), &options) != 0) {
    return "";
  }
  return {symbol.text, strnlen(symbol.text, sizeof symbol.text)};
}

}  // namespace wideprof
