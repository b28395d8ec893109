// A flame graph as one HTML file that needs no network.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "exporters/html/graph_data.h"
#include "userspace/base/status.h"

namespace wideprof {

// Passes `write` the file in pieces, and stops at its first failure.
absl::Status WriteHtml(const GraphInput& input,
                       absl::FunctionRef<absl::Status(absl::string_view)> write);

// Notices of what a graph of the profile lacks: lost samples, and stacks that are not complete.
std::vector<std::string> DescribeGaps(const Profile& profile);

}  // namespace wideprof
