// Reads a dump, a pprof file or folded stacks, gzipped or not, known by its content.
// docs/exports.md has the limits.
#pragma once

#include <string>

#include "exporters/dump/reader.h"

namespace wideprof {

// Another tool's file is whole, and has format_version 0. A failure is one line that names `path`
// and the cause.
absl::StatusOr<Dump> ReadAnyProfile(const std::string& path);

// The same for bytes in memory, which failures call `name`. A gzip file may unpack to no more than
// `max_unpacked_bytes`.
absl::StatusOr<Dump> ParseAnyProfile(absl::string_view bytes, absl::string_view name,
                                     size_t max_unpacked_bytes = SIZE_MAX);

}  // namespace wideprof
