// What this machine is, and what its kernel lets a profiler do.
#pragma once

#include <string>
#include <vector>

#include "bpf/abi.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

namespace wideprof {

Host DescribeHost();

// The load averages, stamped with `time_us`; with `all`, also memory and pressure.
std::vector<Gauge> ReadGauges(int64_t time_us, bool all);

// The CPU's model, from the text of /proc/cpuinfo.
std::string PlatformOfCpuInfo(absl::string_view cpuinfo);

// False for the kernels in which bpf_probe_read_user can deadlock inside an interrupt. Takes
// uname's release and version: Debian has its real patch level only in the latter.
bool CanReadUserMemorySafely(absl::string_view release, absl::string_view version);

// Each of these fails with the cause and the cure, if sampling can't work at all.
absl::Status CheckPrivileges();
absl::Status CheckKernelTypes();
absl::Status CheckProcfs();
absl::Status CheckHost();  // all three

struct HostAbilities {
  wp_host for_kernel{};
  // What works only in part, with the cure.
  std::vector<std::string> limitations;
};

// Needs the privileges.
HostAbilities ProbeHost();

}  // namespace wideprof
