// record --with-symbols: the names go into the dump, so that it needs no other file.
#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

// Fails unless the dump will be a file that can be replaced.
absl::Status CheckCanEmbedSymbols(const std::string& path);

// Replaces the dump at once, or leaves it as it was. Prints notices.
absl::Status EmbedSymbols(const std::string& path, const std::vector<std::string>& symbol_folders,
                          bool is_quiet);

}  // namespace wideprof
