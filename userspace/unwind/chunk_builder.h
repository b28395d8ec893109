// Turns a binary's unwind tables into the chunks that bpf/tables.h reads.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/elf/elf_file.h"
#include "userspace/go/function_table.h"
#include "userspace/unwind/eh_frame.h"
#include "userspace/unwind/frame_program.h"
#include "userspace/unwind/known_code.h"

namespace wideprof {

// Packs spans of offsets within one chunk, in order. What they leave out has WP_RULE_NONE.
std::string PackChunk(const std::vector<RuleSpan>& spans);

class ChunkBuilder {
 public:
  // `elf` must outlive this.
  explicit ChunkBuilder(const ElfFile& elf)
      : elf_(elf), eh_frame_(elf), known_code_(elf), go_table_(go::FunctionTable::Find(elf)) {}

  // Chunk N has the file's offsets from N << WP_CHUNK_BITS.
  bool HasCode(uint32_t chunk) const;
  std::string Build(uint32_t chunk);

 private:
  const ElfFile& elf_;
  EhFrame eh_frame_;
  KnownCode known_code_;
  std::optional<go::FunctionTable> go_table_;
  std::vector<RuleSpan> from_tables_;  // kept for its capacity
};

}  // namespace wideprof
