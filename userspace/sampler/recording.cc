#include "userspace/sampler/recording.h"

#include <bit>
#include <functional>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/profile/gauges.h"
#include "userspace/sampler/host.h"
#include "userspace/sampler/kernel_totals.h"
#include "userspace/sampler/task_facts.h"
#include "userspace/tracker/vdso.h"

namespace wideprof {
namespace {

// The dump's tables start again beyond these, which bounds our memory. The first is just under a
// size at which the hash table doubles.
constexpr size_t kMaxFramesPerCpu = 14'000;
constexpr size_t kMinMaxFrames = 56'000;
constexpr size_t kMaxThreadsPerCpu = 800;
constexpr size_t kMaxChunkBytesPerCpu = 128 << 10;

constexpr int64_t kMaxChunkIntervalNs = 8 * kSecondNs;
constexpr int64_t kMaxHashWaitNs = 20 * kSecondNs;

constexpr int kOffsetBits = 34;
constexpr uint64_t kKernelBit = uint64_t{1} << 63;

uint64_t KeyOf(const UserFrame& frame) {
  return uint64_t{frame.file->id} << kOffsetBits |
         (frame.offset & ((uint64_t{1} << kOffsetBits) - 1));
}

bool IsKernelKey(uint64_t key) { return (key & kKernelBit) != 0; }

uint64_t HostCpuNs() { return ParseKernelTotals(ReadFile("/proc/stat").value_or(""), "").cpu_ns; }

ProfileHeader HeaderOf(const Host& host, const RecordingConfig& config, int64_t start_ns) {
  ProfileHeader header = {host, UnixNs() - (MonotonicNs() - start_ns), config.target.description};
  header.host.labels = config.labels;
  for (const SampledEvent& event : config.events) header.events.push_back(event.description);
  return header;
}

}  // namespace

Recording::Recording(Sampler& sampler, const RecordingConfig& config, int64_t start_ns)
    : sampler_(sampler),
      header_(HeaderOf(sampler.host(), config, start_ns)),
      visibility_(config.visibility),
      cost_before_(config.bears_start_up ? Cost() : sampler.cost()),
      host_cpu_before_ns_(HostCpuNs()),
      start_ns_(start_ns),
      writer_(header_) {}

absl::StatusOr<std::unique_ptr<Recording>> Recording::Start(Sampler& sampler,
                                                            RecordingConfig config,
                                                            int64_t start_ns) {
  std::unique_ptr<Recording> recording(new Recording(sampler, config, start_ns));
  ASSIGN_OR_RETURN(
      recording->subscription_,
      sampler.Subscribe({std::move(config.events), std::move(config.target), config.is_reserved,
                         std::bind_front(&Recording::Add, recording.get())},
                        start_ns));
  return recording;
}

void Recording::End(int64_t end_ns) {
  if (end_ns_) return;
  end_ns_ = end_ns;
  host_cpu_after_ns_ = HostCpuNs();
  subscription_->End(end_ns);
  sampler_.Drain();
}

bool Recording::IsSettled() const {
  const auto is_being_read = [](const Unsettled& binary) {
    return binary.file->is_building || binary.file->is_hashing;
  };
  return end_ns_ && sampler_.delivered_until_ns() >= *end_ns_ &&
         (std::ranges::none_of(unsettled_, is_being_read) ||
          MonotonicNs() > *end_ns_ + kMaxHashWaitNs);
}

Totals Recording::totals() {
  const Cost cost = sampler_.cost();
  std::vector<std::string> notices = sampler_.notices();
  if (const std::optional<uint32_t> hz = subscription_->lowered_hz()) {
    notices.push_back(absl::StrCat("the daemon's cpu_budget_percent lowered the rate, to ", *hz,
                                   " Hz at the least. The samples weigh more, so times are right"));
  }
  return {.duration_ns = end_ns_.value_or(MonotonicNs()) - start_ns_,
          .unsampled = subscription_->unsampled(),
          .cost = {cost.bpf_ns - cost_before_.bpf_ns, cost.process_ns - cost_before_.process_ns,
                   subscription_->stacks_finished_late()},
          .notices = std::move(notices)};
}

bool Recording::Add(const ResolvedSample& sample, EventId event, uint64_t weight) {
  // First, so that nothing of a sample that may not be seen gets into the tables.
  const std::optional<ThreadId> thread = ThreadOf(sample.head.task);
  if (!thread) return false;
  if (kernel_generation_ != sampler_.kernel_symbols().generation()) {
    kernel_generation_ = sampler_.kernel_symbols().generation();
    absl::erase_if(frames_, [](const auto& entry) { return IsKernelKey(entry.first); });
  }
  const size_t kernel_depth =
      std::min(sample.kernel_frames.size(), visibility_.kernel_stacks ? SIZE_MAX : 1);
  const size_t user_depth = sample.user_frames.size();
  stack_.resize(user_depth + kernel_depth);
  auto next = stack_.begin();
  for (size_t i = user_depth; i-- > 0;) {
    const auto [frame, is_new] = frames_.try_emplace(KeyOf(sample.user_frames[i]));
    if (is_new) frame->second = NewUserFrame(sample.user_frames[i]);
    *next++ = frame->second;
  }
  for (size_t i = kernel_depth; i-- > 0;) {
    // Every frame but the leaf is a return address.
    const uint64_t address = visibility_.kernel_stacks
                                 ? (sample.kernel_frames[i] - (i > 0 ? 1 : 0)) | kKernelBit
                                 : kKernelBit;
    const auto [frame, is_new] = frames_.try_emplace(address);
    if (is_new) frame->second = NewKernelFrame(address);
    *next++ = frame->second;
  }
  const bool kernel_is_cut = kernel_depth == WP_MAX_KERNEL_FRAMES && !IsBroken(sample.end);
  const StackEnd end = kernel_is_cut ? StackEnd::kTruncated : sample.end;
  writer_.AddSample({.time_us = (static_cast<int64_t>(sample.head.time_ns) - start_ns_) / 1000,
                     .weight = weight,
                     .thread = *thread,
                     .cpu = static_cast<uint16_t>(sample.cpu),
                     .event = event,
                     .end = end},
                    stack_);
  ++samples_;
  if (end == StackEnd::kComplete) ++complete_samples_;
  return true;
}

std::optional<ThreadId> Recording::ThreadOf(const wp_task_facts& task) {
  const auto [entry, is_new] = threads_.try_emplace(std::bit_cast<TaskKey>(task));
  if (!is_new) return entry->second;
  const Thread thread = ThreadOfTask(task, sampler_.CgroupPath(task.cgroup));
  if (visibility_.Allows(thread)) entry->second = writer_.AddThread(thread);
  return entry->second;
}

BinaryId Recording::BinaryOf(const MappedFile& file) {
  const auto [entry, is_new] = binaries_.try_emplace(file.id);
  if (!is_new) return entry->second;
  entry->second = writer_.AddBinary(file.binary);
  if (file.binary.kind == Binary::Kind::kFile && (file.binary.sha256.empty() || file.is_building)) {
    unsettled_.push_back({entry->second, file.shared_from_this()});
  }
  return entry->second;
}

std::string Recording::VdsoFunction(uint64_t offset) {
  if (!vdso_) {
    absl::StatusOr<ElfFile> image = ElfFile::FromMemory(VdsoImage());
    if (!image.ok()) return "";
    vdso_symbols_ = SymbolTable::Read(vdso_.emplace(*std::move(image)));
  }
  return std::string(vdso_symbols_->Find(vdso_->AddressOfOffset(offset).value_or(0)));
}

FrameId Recording::NewUserFrame(const UserFrame& user) {
  Frame frame = {.binary = BinaryOf(*user.file), .offset = user.offset};
  if (user.file->binary.kind == Binary::Kind::kVdso) {
    if (std::string name = VdsoFunction(user.offset); !name.empty()) {
      frame.locations.push_back({std::move(name)});
    }
  }
  return writer_.AddFrame(frame);
}

FrameId Recording::NewKernelFrame(uint64_t address) {
  static const KernelFunction whole_kernel = {kKernelBit, "[kernel]", "kernel"};
  const KernelFunction* function =
      visibility_.kernel_stacks ? sampler_.kernel_symbols().Find(address) : &whole_kernel;
  const std::string module = function != nullptr ? function->module : "kernel";
  const auto [binary, is_new] = kernel_binaries_.try_emplace(module);
  if (is_new) {
    binary->second =
        writer_.AddBinary({.kind = Binary::Kind::kKernel,
                           .path = absl::StrCat("[", module, "]"),
                           .build_id = module == "kernel" ? header_.host.kernel_build_id : ""});
  }
  // With no function to count from, any offset would give away where the kernel lies.
  if (function == nullptr) return writer_.AddFrame({.binary = binary->second});
  return writer_.AddFrame({binary->second, address - function->start, {{function->name}}});
}

bool Recording::AreTablesFull() const {
  return frames_.size() > std::max(kMinMaxFrames, kMaxFramesPerCpu * header_.host.cpus) ||
         threads_.size() > kMaxThreadsPerCpu * header_.host.cpus;
}

bool Recording::IsFull() const {
  return AreTablesFull() || writer_.pending_bytes() > kMaxChunkBytesPerCpu * header_.host.cpus;
}

void Recording::PrepareChunk(const Totals& totals, bool is_last) {
  for (const Gauge& gauge : ReadGauges(totals.duration_ns / 1000, is_last)) writer_.AddGauge(gauge);
  if (is_last && host_cpu_before_ns_ != 0 && host_cpu_after_ns_ >= host_cpu_before_ns_) {
    writer_.AddGauge({totals.duration_ns / 1000, kBusyCpuGauge,
                      (host_cpu_after_ns_ - host_cpu_before_ns_) / 1e9});
  }
  std::erase_if(unsettled_, [&](const Unsettled& binary) {
    const MappedFile& file = *binary.file;
    const bool may_change = file.is_building || file.is_hashing;
    // One that nothing maps any more will not be tried again.
    const bool is_settled =
        is_last || (!may_change && (!file.binary.sha256.empty() || binary.file.use_count() == 1));
    if (is_settled) writer_.UpdateBinary(binary.id, file.binary);
    return is_settled;
  });
}

std::string Recording::TakeLastChunk(const Totals& totals) {
  PrepareChunk(totals, true);
  return writer_.TakeLastChunk(totals);
}

std::string Recording::TakeChunk(const Totals& totals) {
  while (next_chunk_ns_ <= start_ns_ + totals.duration_ns) {
    next_chunk_ns_ += std::min(next_chunk_ns_ - start_ns_, kMaxChunkIntervalNs);
  }
  PrepareChunk(totals, false);
  std::string chunk = writer_.TakeChunk(totals);
  if (AreTablesFull()) {
    writer_.ResetTables();
    frames_.clear();
    threads_.clear();
    if (binaries_.size() > kMaxThreadsPerCpu * header_.host.cpus) binaries_.clear();
  }
  return chunk;
}

}  // namespace wideprof
