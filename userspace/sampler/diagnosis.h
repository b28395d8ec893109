// Finds out what works on this machine, by trying it.
#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

struct Finding {
  std::string subject;
  std::string text;
  bool is_limited = false;  // it works in part, and `text` has the cure
  absl::Status status;      // it keeps wideprof from profiling
};

// What can be told without privileges.
std::vector<Finding> DescribeMachine();

// Profiles this process for a moment. Call it before there are threads.
std::vector<Finding> Diagnose();

}  // namespace wideprof
