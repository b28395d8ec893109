#include "userspace/sampler/recording.h"

#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "userspace/sampler/host.h"
#include "userspace/tracker/vdso.h"

namespace wideprof {
namespace {

// The dump's tables start again beyond these, which bounds our memory. The first is just under a
// size at which the hash table doubles.
constexpr size_t kMaxFramesPerCpu = 14'000;
constexpr size_t kMinMaxFrames = 56'000;
constexpr size_t kMaxThreadsPerCpu = 800;
constexpr size_t kMaxChunkBytesPerCpu = 128 << 10;

constexpr int kOffsetBits = 34;

uint64_t KeyOf(const UserFrame& frame) {
  return uint64_t{frame.file->id} << kOffsetBits |
         (frame.offset & ((uint64_t{1} << kOffsetBits) - 1));
}

bool IsKernelKey(uint64_t key) { return key >> 63 != 0; }

std::string NameOf(const char (&name)[WP_NAME_BYTES]) { return {name, strnlen(name, sizeof name)}; }

}  // namespace

Recording::Recording(const ProfileHeader& header, int64_t start_ns, Sampler& sampler)
    : writer_(header),
      start_ns_(start_ns),
      cpus_(header.host.cpus),
      kernel_build_id_(header.host.kernel_build_id),
      sampler_(sampler) {}

void Recording::Add(const ResolvedSample& sample) {
  if (kernel_generation_ != sampler_.kernel_symbols().generation()) {
    kernel_generation_ = sampler_.kernel_symbols().generation();
    absl::erase_if(frames_, [](const auto& entry) { return IsKernelKey(entry.first); });
  }
  const size_t kernel_depth = sample.kernel_frames.size();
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
    const uint64_t address = (sample.kernel_frames[i] - (i > 0 ? 1 : 0)) | uint64_t{1} << 63;
    const auto [frame, is_new] = frames_.try_emplace(address);
    if (is_new) frame->second = NewKernelFrame(address);
    *next++ = frame->second;
  }
  const bool kernel_is_cut = kernel_depth == WP_MAX_KERNEL_FRAMES && !IsBroken(sample.end);
  const StackEnd end = kernel_is_cut ? StackEnd::kTruncated : sample.end;
  writer_.AddSample({.time_us = (static_cast<int64_t>(sample.head.time_ns) - start_ns_) / 1000,
                     .weight = sample.head.weight,
                     .thread = ThreadOf(sample.head.task),
                     .cpu = static_cast<uint16_t>(sample.cpu),
                     .event = sample.head.event,
                     .end = end},
                    stack_);
  ++samples_;
  if (end == StackEnd::kComplete) ++complete_samples_;
}

ThreadId Recording::ThreadOf(const wp_task_facts& task) {
  const auto [entry, is_new] = threads_.try_emplace(std::bit_cast<TaskKey>(task));
  if (!is_new) return entry->second;
  Thread thread = {
      .pid = task.pid,
      .tid = task.tid,
      .process_name = NameOf(task.process_name),
      .thread_name = NameOf(task.thread_name),
      .pid_namespace = task.pid_namespace,
      .cgroup = sampler_.CgroupPath(task.cgroup),
      .outer_pid_namespaces = std::to_array(task.outer_pid_namespaces),
  };
  if (task.owned != 0) thread.owner = Owner{task.uid, task.gid};
  thread.container = ContainerOfCgroup(thread.cgroup);
  return entry->second = writer_.AddThread(thread);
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
  const KernelFunction* function = sampler_.kernel_symbols().Find(address);
  const std::string module = function != nullptr ? function->module : "kernel";
  const auto [binary, is_new] = kernel_binaries_.try_emplace(module);
  if (is_new) {
    binary->second = writer_.AddBinary({.kind = Binary::Kind::kKernel,
                                        .path = absl::StrCat("[", module, "]"),
                                        .build_id = module == "kernel" ? kernel_build_id_ : ""});
  }
  // With no function to count from, any offset would give away where the kernel lies.
  if (function == nullptr) return writer_.AddFrame({.binary = binary->second});
  return writer_.AddFrame({binary->second, address - function->start, {{function->name}}});
}

bool Recording::AreTablesFull() const {
  return frames_.size() > std::max(kMinMaxFrames, kMaxFramesPerCpu * cpus_) ||
         threads_.size() > kMaxThreadsPerCpu * cpus_;
}

bool Recording::IsFull() const {
  return AreTablesFull() || writer_.pending_bytes() > kMaxChunkBytesPerCpu * cpus_;
}

void Recording::SettleBinaries(bool is_last) {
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

std::string Recording::TakeChunk(Totals totals, int64_t end_ns, bool is_last) {
  totals.duration_ns = end_ns - start_ns_;
  for (const Gauge& gauge : ReadGauges(totals.duration_ns / 1000)) writer_.AddGauge(gauge);
  SettleBinaries(is_last);
  if (is_last) return writer_.TakeLastChunk(totals);
  std::string chunk = writer_.TakeChunk(totals);
  if (AreTablesFull()) {
    writer_.ResetTables();
    frames_.clear();
    threads_.clear();
    if (binaries_.size() > kMaxThreadsPerCpu * cpus_) binaries_.clear();
  }
  return chunk;
}

}  // namespace wideprof
