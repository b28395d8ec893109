// Sets of CPUs, in the kernel's notation: "0-3,8".
#pragma once

#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

// In order, without repeats.
using CpuList = std::vector<int>;

absl::StatusOr<CpuList> ParseCpuList(absl::string_view text);

// The list in a file of sysfs; empty if it can't be read.
CpuList ReadCpuList(const std::string& path);

CpuList OnlineCpus();

// One more than the highest number that a CPU of this machine can ever have.
int CpuLimit();

}  // namespace wideprof
