// Names one binary's frames: from its kept index while that is up to date, else from a new one.
#pragma once

#include "userspace/symbolize/file_search.h"
#include "userspace/symbolize/index_cache.h"

namespace wideprof {

absl::StatusOr<SymbolStatus> NameFramesOf(const Binary& binary, std::vector<std::string> own_paths,
                                          absl::Span<Frame* const> frames, SearchContext& context);

}  // namespace wideprof
