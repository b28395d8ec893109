#include "userspace/unwind/table_store.h"

#include <atomic>
#include <cstring>

#include "bpf/tables.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

constexpr size_t kMaxRows = 1 << WP_CHUNK_BITS;
constexpr int64_t kRecentNs = 60 * kSecondNs;

uint32_t PositionOf(uint64_t content) {
  const wp_entry entry = {.content = content};
  return wp_entry_position(&entry);
}

}  // namespace

void TableStore::EvictOldest(Ring& ring) {
  const Resident& oldest = ring.residents.front();
  std::atomic_ref slot(tables_.index[oldest.slot]);
  if (slot.load(std::memory_order_relaxed) == oldest.content) slot.store(0);
  ring.residents.pop_front();
}

uint32_t TableStore::Allocate(Ring& ring, size_t bytes) {
  bytes = (bytes + WP_POOL_ALIGNMENT - 1) / WP_POOL_ALIGNMENT * WP_POOL_ALIGNMENT;
  // What lies ahead of `next` is older than all that lies behind it.
  const auto evict_up_to = [&](uint32_t limit) {
    while (!ring.residents.empty()) {
      const uint32_t position = PositionOf(ring.residents.front().content);
      if (position < ring.next || position >= limit) break;
      EvictOldest(ring);
    }
  };
  if (ring.next + bytes > ring.end) {
    evict_up_to(ring.end);
    ring.next = ring.begin;
  }
  evict_up_to(ring.next + bytes);
  // The cleared slots must be seen before the bytes change.
  std::atomic_thread_fence(std::memory_order_release);
  const uint32_t position = ring.next;
  ring.next += bytes;
  return position;
}

void TableStore::Publish(Ring& ring, uint64_t key, uint32_t position, int64_t now_ns) {
  wp_entry entry{};
  if (wp_find_entry(&tables_, key, &entry) == 0) {
    const uint64_t first = wp_first_slot(key);
    entry.slot = first + next_victim_++ % WP_INDEX_WAYS;
    // The earliest free slot, which a reader comes to soonest.
    for (uint64_t slot = first + WP_INDEX_WAYS; slot-- > first;) {
      if (tables_.index[slot] == 0) entry.slot = slot;
    }
  }
  entry.content = key << WP_POSITION_BITS | position / WP_POOL_ALIGNMENT;
  std::atomic_ref(tables_.index[entry.slot]).store(entry.content, std::memory_order_release);
  ring.residents.push_back({entry.slot, entry.content, now_ns});
}

bool TableStore::PutChunk(uint32_t binary, uint32_t chunk, absl::string_view bytes,
                          int64_t now_ns) {
  if (bytes.empty() ||
      bytes.size() > wp_chunk_rules_offset(kMaxRows) + kMaxRows * sizeof(wp_rule)) {
    return false;
  }
  const uint32_t position = Allocate(chunks_, bytes.size());
  std::memcpy(&tables_.pool[position], bytes.data(), bytes.size());
  Publish(chunks_, wp_chunk_key(binary, chunk << WP_CHUNK_BITS), position, now_ns);
  return true;
}

bool TableStore::HasChunk(uint32_t binary, uint32_t chunk) const {
  wp_entry entry{};
  return wp_find_entry(&tables_, wp_chunk_key(binary, chunk << WP_CHUNK_BITS), &entry) != 0;
}

bool TableStore::HasRoomToSpare(int64_t now_ns) const {
  if (chunks_.residents.empty()) return true;
  const Resident& oldest = chunks_.residents.front();
  const uint32_t size = chunks_.end - chunks_.begin;
  const uint32_t free = (PositionOf(oldest.content) + size - chunks_.next) % size;
  return free > size / 8 || now_ns - oldest.since_ns > kRecentNs;
}

bool TableStore::FindRule(uint32_t binary, uint32_t offset, wp_rule& rule) const {
  return wp_find_rule(&tables_, binary, offset, &rule) != 0;
}

void TableStore::PutProcess(uint32_t pid, wp_process header,
                            absl::Span<const wp_mapping> mappings) {
  header.mapping_count = mappings.size();
  const uint32_t position =
      Allocate(processes_, sizeof header + mappings.size() * sizeof(wp_mapping));
  uint8_t* bytes = &tables_.pool[position];
  std::memcpy(bytes, &header, sizeof header);
  std::copy(mappings.begin(), mappings.end(), reinterpret_cast<wp_mapping*>(bytes + sizeof header));
  Publish(processes_, wp_process_key(pid), position, 0);
}

void TableStore::RemoveAllProcesses() {
  while (!processes_.residents.empty()) EvictOldest(processes_);
}

}  // namespace wideprof
