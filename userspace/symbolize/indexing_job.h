// The confined job that builds one binary's index.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/symbolize/inspection.h"

namespace wideprof {

// The job fails if the file has changed since it was inspected.
struct InputFile {
  static InputFile Of(const FileFacts& facts) { return {facts.path, facts.signature}; }
  std::string path;
  uint64_t signature = 0;
  void Fields(auto visit) { visit(path, signature); }
};

struct IndexingRequest {
  std::vector<CodeSegment> code;
  std::vector<InputFile> files;  // of one build, the best first
  bool with_lines = false;       // from the first
  bool with_aliases = false;     // likewise
  InputFile supplement;          // its path is empty if there is none
  // Until these have been looked for, a job that misses split units only lists them.
  bool has_split_paths = false;
  std::vector<std::string> split_paths;
  void Fields(auto visit) {
    visit(code, files, with_lines, with_aliases, supplement, has_split_paths, split_paths);
  }
};

struct SplitUnitName {
  uint64_t id = 0;
  std::string path;
  void Fields(auto visit) { visit(id, path); }
};

struct IndexingResult {
  SymbolQuality quality = SymbolQuality::kNone;  // kNone if it wrote no index
  uint64_t bytes = 0;
  bool is_out_of_room = false;
  std::vector<SplitUnitName> missing_units;
  void Fields(auto visit) { visit(quality, is_out_of_room, missing_units); }
};

// Empties `output`, and writes the index there.
absl::StatusOr<IndexingResult> BuildIndex(JobRunner& runner, const IndexingRequest& request,
                                          int output);

}  // namespace wideprof
