// Prints what named queries and the stability report answer.
#pragma once

#include <string>

#include "userspace/base/status.h"
#include "userspace/fleet/insight/answer.h"

namespace wideprof::fleet {

// Gives the result in the --format, and prints the notices. A table starts with the summary, which
// CSV and JSON have no place for, so there it is a notice too.
absl::StatusOr<std::string> PresentAnswer(const Answer& answer, absl::string_view format);

}  // namespace wideprof::fleet
