// When a dump starts, for sorting many without reading them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace wideprof {

// Decodes only the header, and checks nothing else. Absent if the file has no header to read.
std::optional<int64_t> PeekStartUnixNs(const std::string& path);

}  // namespace wideprof
