// Finds the source files that debug info names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/profile/profile.h"
#include "userspace/symbolize/sources.h"

namespace wideprof {

inline constexpr size_t kMaxSourceBytes = 16 << 20;

// The file in a source tree that the compiler knew as `file`: the one that ends in the most of its
// folders. It never leaves `tree`, not by a link either, and never takes a system header for a file
// of the same name.
std::optional<std::string> FindInSourceTree(const std::string& tree, const std::string& file);

// Looks in `trees`, in the stores, on this machine if `sources` allow it, and asks debuginfod.
std::optional<std::string> FindSourceFile(const SymbolSources& sources, JobRunner& runner,
                                          const std::vector<std::string>& trees,
                                          const Binary& binary, const std::string& file);

// Fails, as wrong usage, unless each is a folder.
absl::Status CheckSourceTrees(const std::vector<std::string>& trees);

// Without their line ends or a byte order mark, and with spaces for tabs.
absl::StatusOr<std::vector<std::string>> ReadSourceLines(const std::string& path);

}  // namespace wideprof
