#include "userspace/tracker/stack_resolver.h"

#include <malloc.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/unwind/frame_program.h"

namespace wideprof {
namespace {

constexpr size_t kBurstBytes = 256 << 10;
// A failed walk is sent for a second opinion. If that fails too, the next ones are not, for a
// while.
constexpr int64_t kTrustNs = 250 * kMillisecondNs;
// Where libraries come and go, the kernel's table would often be behind. It is not told of such a
// mapping until that has stayed for a while.
constexpr uint32_t kWithholdAfterReplacements = 2;
constexpr int64_t kWithholdNs = 10 * kSecondNs;

// The tables hold 32-bit offsets.
bool IsBeyondTables(const Mapping& mapping) { return mapping.OffsetOf(mapping.end) > UINT32_MAX; }

// If so, and the kernel walked through it all the same, it took it for an earlier mapping.
bool IsNewerThanTable(const Mapping& mapping, const wp_sample& head) {
  return mapping.since_ns > static_cast<int64_t>(head.table_as_of_ns);
}

// Lowers `expires_ns` to when the answer may change.
uint32_t BinaryToPublish(const Mapping& mapping, uint32_t pid, int64_t now_ns,
                         int64_t& expires_ns) {
  if (mapping.replaced >= kWithholdAfterReplacements && now_ns < mapping.since_ns + kWithholdNs) {
    expires_ns = std::min(expires_ns, mapping.since_ns + kWithholdNs);
    return WP_BINARY_WITHHELD;
  }
  if (mapping.file->has_no_tables) return WP_BINARY_ANONYMOUS;
  if (mapping.file->IsUnreadableFor(pid, now_ns)) {
    expires_ns = std::min(expires_ns, mapping.file->retry_ns);
    return WP_BINARY_UNREADABLE;
  }
  return IsBeyondTables(mapping) ? uint32_t{WP_BINARY_UNREADABLE} : mapping.file->id;
}

}  // namespace

void StackResolver::Add(const wp_sample& head, uint32_t cpu, absl::Span<const uint64_t> frames,
                        std::optional<CopiedStack> copy) {
  if (head.user_depth == 0 && !copy) {
    return sink_({head, cpu, frames, {}, static_cast<StackEnd>(head.end)});
  }
  const std::shared_ptr<Process>& process = processes_.Get(head.task.pid, head.time_ns);
  if (head.end == WP_END_COMPLETE && DeliverIfPlain(head, cpu, frames, *process)) return;

  const bool knows_table = process->published.as_of_ns == static_cast<int64_t>(head.table_as_of_ns);
  Work work = {
      .head = head,
      .cpu = cpu,
      .kernel_frames = {frames.begin(), frames.begin() + head.kernel_depth},
      .user_frames = {frames.begin() + head.kernel_depth, frames.end()},
      .copy = std::move(copy),
      .process = process,
      .space = process->space,
      .walked_with = knows_table ? process->published.space : AddressSpace(),
      .end =
          head.end == WP_END_NOT_LOADED ? StackEnd::kOverloaded : static_cast<StackEnd>(head.end),
  };
  if (Advance(work)) return Deliver(work);
  NoteWhatKernelLacks(work);
  work.size_bytes = sizeof work + frames.size() * 8 + (work.copy ? work.copy->size_bytes() : 0);
  if (waiting_bytes_ + work.size_bytes > max_waiting_bytes_) return GiveUp(work);
  waiting_bytes_ += work.size_bytes;
  waiting_.push_back(std::move(work));
}

// The way of nearly every sample.
bool StackResolver::DeliverIfPlain(const wp_sample& head, uint32_t cpu,
                                   absl::Span<const uint64_t> frames, const Process& process) {
  frames_.clear();
  const Mapping* mapping = nullptr;
  for (const uint64_t address : frames.subspan(head.kernel_depth)) {
    if (mapping == nullptr || address - mapping->start >= mapping->end - mapping->start) {
      mapping = process.space.Find(address);
      if (mapping == nullptr || IsNewerThanTable(*mapping, head)) return false;
    }
    frames_.push_back({mapping->file.get(), mapping->OffsetOf(address)});
  }
  sink_({head, cpu, frames.first(head.kernel_depth), frames_, StackEnd::kComplete});
  return true;
}

const Mapping* StackResolver::FindMapping(const Work& work, uint64_t address) {
  if (const Mapping* mapping = work.space.Find(address)) return mapping;
  const Mapping* learned = work.process->space.Find(address);
  const bool was_there = learned && learned->since_ns <= static_cast<int64_t>(work.head.time_ns);
  return was_there ? learned : nullptr;
}

wp_stack_end StackResolver::Locate(Work& work, uint64_t address, bool is_leaf,
                                   const Mapping*& mapping) {
  mapping = FindMapping(work, address);
  if (mapping != nullptr) return WP_END_NOT_YET;
  if (processes_.ReadFromProcfs(work.process, work.head.task.tid, work.head.time_ns, is_leaf)) {
    return WP_END_NOT_LOADED;
  }
  mapping = FindMapping(work, address);
  return mapping != nullptr ? WP_END_NOT_YET : WP_END_UNMAPPED_ADDRESS;
}

wp_stack_end StackResolver::FindRule(Work& work, const Mapping& mapping, uint64_t address,
                                     wp_rule& rule) {
  const MappedFile& file = *mapping.file;
  const uint64_t offset = mapping.OffsetOf(address);
  if (!IsBeyondTables(mapping) && store_.FindRule(file.id, offset, rule)) return WP_END_NOT_YET;
  const auto is_unreadable = [&] {
    return IsBeyondTables(mapping) || file.IsUnreadableFor(work.process->pid, MonotonicNs());
  };
  if (!file.has_no_tables && !is_unreadable()) {
    loader_.Load(mapping, offset, *work.process, work.head.task.tid);
    if (!is_unreadable()) return WP_END_NOT_LOADED;
  }
  rule = {.kind = static_cast<uint8_t>(file.has_no_tables ? WP_RULE_NONE : WP_RULE_UNREADABLE)};
  if (file.id != WP_BINARY_ANONYMOUS) updates_[work.process].image = work.head.image;
  return WP_END_NOT_YET;
}

bool StackResolver::CheckKernelWalk(Work& work) {
  const auto cut = [&work](size_t depth, StackEnd end) {
    work.user_frames.resize(depth);
    work.copy.reset();
    work.end = end;
    return true;
  };
  const size_t walked = std::min<size_t>(work.head.user_depth, work.user_frames.size());
  for (size_t& at = work.checked_frames; at < walked; ++at) {
    const uint64_t address = work.user_frames[at];
    const Mapping* mapping = nullptr;
    const wp_stack_end found = Locate(work, address, at == 0, mapping);
    if (found == WP_END_NOT_LOADED) return false;
    if (mapping == nullptr) return cut(at, StackEnd::kUnmappedAddress);
    const bool is_unwalked = at + 1 == walked && IsBroken(work.end) && !work.copy;
    if (!is_unwalked && !IsNewerThanTable(*mapping, work.head)) continue;

    // For a frame that the kernel did not walk, this only has its file identified.
    wp_rule right{};
    if (FindRule(work, *mapping, address, right) == WP_END_NOT_LOADED) return is_unwalked;
    if (is_unwalked) break;
    // The kernel followed another file's rule. That did no harm if the two agree.
    const Mapping* old = work.walked_with.Find(address);
    wp_rule used{};
    if (old == nullptr ||
        (!old->file->has_no_tables &&
         !store_.FindRule(old->file->id, old->OffsetOf(address), used)) ||
        !IsSame(used, right)) {
      return cut(at + 1, StackEnd::kMappingsChanged);
    }
  }
  return true;
}

bool StackResolver::Advance(Work& work) {
  if (!CheckKernelWalk(work)) return false;
  if (!work.copy) return true;
  const auto rules = [this, &work](uint64_t address, wp_rule& rule) {
    const Mapping* mapping = nullptr;
    const wp_stack_end found = Locate(work, address, work.user_frames.empty(), mapping);
    return mapping == nullptr ? found : FindRule(work, *mapping, address, rule);
  };
  const std::optional<StackEnd> end = work.copy->Walk(rules, work.user_frames);
  if (!end) return false;
  work.end = *end;
  const bool kernel_knew_all = work.head.table_as_of_ns != 0 && work.head.user_depth == 0 &&
                               work.walked_with.IsCopyOf(work.space);
  if (IsBroken(*end) && kernel_knew_all) updates_[work.process] = {work.head.image, true};
  return true;
}

void StackResolver::GiveUp(Work& work) {
  if (work.checked_frames < work.head.user_depth) {
    work.user_frames.resize(work.checked_frames + 1);
  } else if (work.copy && work.user_frames.size() < WP_MAX_USER_FRAMES) {
    work.user_frames.push_back(work.copy->next_frame());
  }
  work.end = StackEnd::kOverloaded;
  Deliver(work);
}

void StackResolver::Deliver(Work& work) {
  NoteWhatKernelLacks(work);
  frames_.clear();
  for (const uint64_t address : work.user_frames) {
    const Mapping* mapping = FindMapping(work, address);
    if (mapping == nullptr) break;
    frames_.push_back({mapping->file.get(), mapping->OffsetOf(address)});
  }
  sink_({work.head, work.cpu, work.kernel_frames, frames_, work.end});
}

void StackResolver::Retry(int64_t give_up_before_ns) {
  peak_waiting_bytes_ = std::max(peak_waiting_bytes_, waiting_bytes_);
  waiting_.remove_if([&](Work& work) {
    if (Advance(work)) {
      Deliver(work);
    } else if (static_cast<int64_t>(work.head.time_ns) < give_up_before_ns) {
      GiveUp(work);
    } else {
      return false;
    }
    waiting_bytes_ -= work.size_bytes;
    return true;
  });
  // The allocator would keep a burst's memory for good.
  if (waiting_.empty() && std::exchange(peak_waiting_bytes_, 0) > kBurstBytes) malloc_trim(0);
}

void StackResolver::NoteWhatKernelLacks(const Work& work) {
  const Process::Published& published = work.process->published;
  const bool lost_table =
      work.head.table_as_of_ns == 0 && static_cast<int64_t>(work.head.time_ns) > published.as_of_ns;
  if (lost_table || !published.space.IsCopyOf(work.process->space)) {
    updates_[work.process].image = work.head.image;
  }
}

void StackResolver::Publish(int64_t as_of_ns) {
  if (updates_.empty()) return;
  std::vector<wp_mapping> table;
  for (const auto& [process, update] : updates_) {
    if (process->superseded_ns != 0) continue;
    int64_t expires_ns = INT64_MAX;
    table.clear();
    for (const Mapping& mapping : process->space.mappings()) {
      table.push_back({mapping.start, mapping.end, static_cast<uint32_t>(mapping.file_offset),
                       BinaryToPublish(mapping, process->pid, as_of_ns, expires_ns)});
    }
    store_.PutProcess(
        process->pid,
        {.image = update.image,
         .as_of_ns = static_cast<uint64_t>(as_of_ns),
         .expires_ns = static_cast<uint64_t>(expires_ns),
         .trusted_until_ns = static_cast<uint64_t>(update.is_trusted ? as_of_ns + kTrustNs : 0)},
        table);
    process->published = {process->space, as_of_ns};
  }
  updates_.clear();
}

}  // namespace wideprof
