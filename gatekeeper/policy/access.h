// Who may see what.
#pragma once

#include <string>

#include "absl/types/span.h"
#include "gatekeeper/policy/caller.h"
#include "userspace/profile/target_request.h"
#include "userspace/profile/visibility.h"

namespace wideprof {

enum class Action {
  kLive,  // a profile, or counters
  kHistory,
  kRawDumps,  // list or fetch
  kFetchBinary,
};

// What the caller may see. A denial is kPermissionDenied, and one line that ends in what to ask the
// administrator for.
absl::StatusOr<Visibility> Authorize(const DaemonConfig& config, const Caller& caller,
                                     Action action, const TargetRequest& target);

// "the whole machine", "your own processes", "your own processes and cgroup /a".
std::string DescribeVisibility(const Visibility& visibility);

// "unit nginx, of your own processes". `asked` may be empty.
std::string DescribeTarget(const std::string& asked, const Visibility& visibility);

// Denies a -p or -t that could only give an empty profile. `id` is as the caller typed it, and
// `task` is from ReadTask. This is a courtesy: each sample is still judged by `visibility`.
absl::Status AuthorizeTask(const DaemonConfig& config, const Caller& caller,
                           const Visibility& visibility, uint32_t id,
                           absl::Span<const Thread> task);

}  // namespace wideprof
