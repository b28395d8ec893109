// Where a symbol store keeps what. Each function gives a path below `folder`, or an empty one for
// an invalid key.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace wideprof::store_layout {

// Its presence makes a folder a store. Writers lock it, and lengthen it when they add a file that
// no build ID leads to.
inline constexpr char kMarker[] = "wideprof-symbols";
inline constexpr const char* kSubfolders[] = {"sha256", ".build-id", "debuglink", "dwo", "sources"};

std::string ByContent(absl::string_view folder, absl::string_view sha256);
// These two are as gdb and distributions lay them out.
std::string Executable(absl::string_view folder, absl::string_view build_id);
std::string DebugFile(absl::string_view folder, absl::string_view build_id);
// For a binary with no build ID.
std::string LinkedDebugFile(absl::string_view folder, uint32_t crc);
std::string SplitUnit(absl::string_view folder, uint64_t id);
// `build` is a build ID, or the SHA-256 of a binary that has none.
std::string Source(absl::string_view folder, absl::string_view build, absl::string_view file);

}  // namespace wideprof::store_layout
