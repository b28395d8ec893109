// How failures travel: as an absl::Status whose message is ready for the user.
//
// Three codes have a meaning of their own, because they choose the exit status: kInvalidArgument
// is wrong usage, kPermissionDenied a denial, and kResourceExhausted a limit. Everything else,
// such as a corrupt file or a full disk, uses another code.
#pragma once

#include <cerrno>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace wideprof {

// "<what>: <text of the error>", with code kUnavailable.
absl::Status ErrnoError(absl::string_view what, int error = errno);

// Puts "<context>: " before the message of a failure, and keeps its code.
absl::Status WithContext(const absl::Status& status, absl::string_view context);

}  // namespace wideprof

#define RETURN_IF_ERROR(expression)                                            \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

#define WIDEPROF_PASTE_(a, b) a##b
#define WIDEPROF_PASTE(a, b) WIDEPROF_PASTE_(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): the target may be a declaration.
#define WIDEPROF_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define ASSIGN_OR_RETURN(target, expression) \
  WIDEPROF_ASSIGN_OR_RETURN(WIDEPROF_PASTE(result_, __LINE__), target, expression)
