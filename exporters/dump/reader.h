// Reads a dump, which may be cut short, corrupt or hostile. docs/dump-format.md has the limits.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

struct Dump {
  // Every index in it is valid, and totals.unsampled has an entry for each event.
  Profile profile;
  uint32_t format_version = 0;
  uint64_t file_bytes = 0;
  // If not, the recording was killed or still runs, or the file was cut. The profile then holds
  // the chunks that are complete.
  bool whole = false;
};

// A failure is one line that names `path` and the cause.
absl::StatusOr<Dump> ReadDump(const std::string& path);

// The same for bytes in memory, which failures call `name`.
absl::StatusOr<Dump> ParseDump(absl::string_view bytes, absl::string_view name);

}  // namespace wideprof
