// Learns what files are, in confined jobs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/profile/code_segment.h"
#include "userspace/symbol_index/format.h"

namespace wideprof {

struct FileFacts {
  enum class State : uint8_t { kAbsent, kDenied, kNotElf, kCorrupt, kElf };

  std::string path;
  State state = State::kAbsent;
  uint64_t signature = 0;
  uint64_t size = 0;
  std::string sha256;  // only if it has the size that was asked for
  uint32_t crc = 0;    // only if asked for

  std::string build_id;
  std::vector<CodeSegment> code;
  bool has_instructions = false;  // as a debug file has not
  bool is_supplement = false;     // what dwz makes: DWARF, and no code that it describes
  uint32_t text_crc = 0;          // only if it has them, and a size was asked for
  SymbolQuality quality = SymbolQuality::kNone;
  uint64_t debug_bytes = 0;
  std::string debug_link;
  uint32_t debug_link_crc = 0;
  std::string supplement_path;
  std::string supplement_id;
  std::vector<uint64_t> split_ids;  // of its .dwo units; only if asked for

  void Fields(auto visit) {
    visit(state, signature, size, sha256, crc, build_id, code, has_instructions, is_supplement,
          text_crc, quality, debug_bytes, debug_link, debug_link_crc, supplement_path,
          supplement_id, split_ids);
  }
};

struct Inspection {
  uint64_t hash_if_size = 0;
  bool with_crc = false;
  bool with_split_ids = false;
  std::vector<std::string> paths;
  void Fields(auto visit) { visit(hash_if_size, with_crc, with_split_ids, paths); }
};

// One for each path. A file that crashes its job is kCorrupt, and costs the others nothing.
absl::StatusOr<std::vector<FileFacts>> Inspect(JobRunner& runner, const Inspection& inspection);

// A number that changes when the regular file at `path` does; 0 if there is none.
uint64_t SignatureOf(const std::string& path);

// For a job that is not yet confined. Merely opening a FIFO or a device can block or have effects,
// so this opens nothing else. Sets the state, the signature and the size.
Fd OpenRegularFile(const std::string& path, FileFacts& facts);

}  // namespace wideprof
