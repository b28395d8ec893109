// The confined job that finds one binary by its content and names offsets in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/base/job.h"

namespace wideprof {

// What became of the search for a binary.
enum class Lookup : uint8_t {
  kFound,       // or not needed, since the host named its frames
  kNotFound,    // no file has its content
  kDenied,      // a file that may have it can't be read by this user
  kUnhashed,    // the recorder could not read it, so no file can be matched
  kUnparsable,  // the file is corrupt, or its job ran out of time or memory
};

struct NamingRequest {
  std::string sha256;
  uint64_t size = 0;
  std::vector<std::string> paths;        // where it may be
  std::vector<std::string> debug_paths;  // where a debug file with its build ID may be
  std::vector<uint64_t> offsets;         // ascending
};

// The answer for the next `count` offsets, which are all in one function.
struct NamedRun {
  uint64_t count = 0;
  absl::string_view name;                   // demangled; empty if no symbol covers them
  std::optional<uint64_t> function_offset;  // only if there is no name
};

absl::StatusOr<Job> StartNamingJob(JobRunner& runner, const NamingRequest& request);

// Passes on the runs in one of the job's replies, and sets `lookup` if the reply says how the
// search ended, as the last one does.
void ReadNamingReply(absl::string_view reply, Lookup& lookup,
                     absl::FunctionRef<void(const NamedRun&)> on_run);

}  // namespace wideprof
