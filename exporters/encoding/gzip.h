// gzip, of whole buffers.
#pragma once

#include <cstddef>
#include <string>

#include "userspace/base/status.h"

namespace wideprof {

bool IsGzip(absl::string_view bytes);

// One member, which is all that some readers take.
std::string Gzip(absl::string_view content);

// Of all its members. Fails with kOutOfRange once there are more than `max_bytes`. A failure's
// message follows the name of the file.
absl::StatusOr<std::string> Gunzip(absl::string_view bytes, size_t max_bytes);

}  // namespace wideprof
