// The writing side of the wp_tables that BPF reads. Chunks and process tables each have a ring in
// the pool, in which the oldest makes room. Whoever then misses it has it built again.
#pragma once

#include <cstdint>
#include <deque>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "bpf/abi.h"

namespace wideprof {

// Used by one thread, while BPF programs on every CPU read.
class TableStore {
 public:
  // `tables` is zeroed, and outlives this.
  explicit TableStore(wp_tables& tables) : tables_(tables) {}

  // Takes any bytes, since no content can harm a reader. Refuses only more than a chunk can have.
  bool PutChunk(uint32_t binary, uint32_t chunk, absl::string_view bytes, int64_t now_ns);
  bool HasChunk(uint32_t binary, uint32_t chunk) const;
  // Whether a chunk that nobody needs yet may be added: it would push out nothing recent.
  bool HasRoomToSpare(int64_t now_ns) const;
  // Returns false if the chunk is not there.
  bool FindRule(uint32_t binary, uint32_t offset, wp_rule& rule) const;

  // `mappings` is in order, and at most WP_MAX_MAPPINGS long.
  void PutProcess(uint32_t pid, wp_process header, absl::Span<const wp_mapping> mappings);
  void RemoveAllProcesses();

 private:
  struct Resident {
    uint64_t slot;
    uint64_t content;
    int64_t since_ns;
  };
  struct Ring {
    uint32_t begin;
    uint32_t end;
    uint32_t next = begin;
    std::deque<Resident> residents;  // oldest first
  };

  static constexpr uint32_t kProcessRingBytes = 1 << 20;

  // Returns the position of `bytes` free bytes.
  uint32_t Allocate(Ring& ring, size_t bytes);
  void Publish(Ring& ring, uint64_t key, uint32_t position, int64_t now_ns);
  void EvictOldest(Ring& ring);

  wp_tables& tables_;
  Ring processes_ = {0, kProcessRingBytes};
  Ring chunks_ = {kProcessRingBytes, WP_POOL_BYTES};
  uint32_t next_victim_ = 0;
};

}  // namespace wideprof
