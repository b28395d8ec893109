#include "userspace/sampler/host.h"

#include <sys/capability.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "userspace/base/file.h"
#include "userspace/elf/elf_file.h"
#include "userspace/sampler/bpf_object.h"
#include "userspace/sampler/cgroups.h"
#include "userspace/sampler/cpus.h"
#include "userspace/unwind/copied_stack.h"

namespace wideprof {
namespace {

// The kernel's fixed inode numbers for its first namespaces.
constexpr uint32_t kRootUserNamespace = 0xEFFFFFFD;
constexpr uint32_t kRootPidNamespace = 0xEFFFFFFC;

// A kernel without that kind of namespace has only the first.
uint32_t OwnNamespace(const char* path, uint32_t root) {
  struct stat status{};
  return stat(path, &status) == 0 ? status.st_ino : root;
}

bool HasCapability(cap_value_t capability) {
  cap_t own = cap_get_proc();
  cap_flag_value_t value = CAP_CLEAR;
  cap_get_flag(own, capability, CAP_EFFECTIVE, &value);
  cap_free(own);
  return value == CAP_SET;
}

// The first processor's value for `key`.
std::string CpuInfoField(absl::string_view cpuinfo, absl::string_view key) {
  for (const absl::string_view line : absl::StrSplit(cpuinfo, '\n')) {
    const std::pair<absl::string_view, absl::string_view> field =
        absl::StrSplit(line, absl::MaxSplits(':', 1));
    if (absl::StripAsciiWhitespace(field.first) == key) {
      return std::string(absl::StripAsciiWhitespace(field.second));
    }
  }
  return "";
}

std::tuple<int, int, int> ParseVersion(absl::string_view text) {
  std::istringstream stream{std::string(text)};
  int major = 0;
  int minor = 0;
  int patch = 0;
  char dot = 0;
  stream >> major >> dot >> minor >> dot >> patch;
  return {major, minor, patch};
}

utsname Uname() {
  utsname names{};
  uname(&names);
  return names;
}

}  // namespace

std::string PlatformOfCpuInfo(absl::string_view cpuinfo) {
  const auto field = [cpuinfo](absl::string_view key) { return CpuInfoField(cpuinfo, key); };
  if (!field("CPU part").empty()) {
    return absl::StrCat("arm64 implementer ", field("CPU implementer"), " part ",
                        field("CPU part"));
  }
  // Hypervisors often give several generations one name.
  return absl::StrCat(field("model name"), " (family ", field("cpu family"), " model ",
                      field("model"), ")");
}

Host DescribeHost() {
  const utsname names = Uname();
  return {
      .name = names.nodename,
      .kernel = absl::StrCat(names.release, " ", names.version),
      .kernel_build_id = BuildIdInNotes(ReadFile("/sys/kernel/notes").value_or("")),
      .architecture = names.machine,
      .platform = PlatformOfCpuInfo(ReadFile("/proc/cpuinfo").value_or("")),
      .cpus = static_cast<uint32_t>(OnlineCpus().size()),
  };
}

std::vector<Gauge> ReadGauges(int64_t time_us, bool all) {
  std::vector<Gauge> gauges;
  if (double load[3]; getloadavg(load, 3) == 3) {
    gauges = {
        {time_us, "load1", load[0]}, {time_us, "load5", load[1]}, {time_us, "load15", load[2]}};
  }
  if (!all) return gauges;
  const auto add = [&](std::string name, absl::string_view text, absl::string_view key,
                       double unit) {
    const size_t at = text.find(key);
    if (double value = 0;
        at != text.npos &&
        std::istringstream(std::string(text.substr(at + key.size(), 32))) >> value) {
      gauges.push_back({time_us, std::move(name), value * unit});
    }
  };
  const std::string memory = ReadFile("/proc/meminfo").value_or("");
  add("memory_total_bytes", memory, "MemTotal:", 1024);
  add("memory_available_bytes", memory, "MemAvailable:", 1024);
  for (const char* resource : {"cpu", "memory", "io"}) {
    add(absl::StrCat("pressure_", resource, "_percent"),
        ReadFirstLine(absl::StrCat("/proc/pressure/", resource)), "avg60=", 1);
  }
  return gauges;
}

bool CanReadUserMemorySafely(absl::string_view release, absl::string_view version) {
  constexpr absl::string_view kDebian = "Debian ";
  const size_t debian = version.find(kDebian);
  const auto number = ParseVersion(
      debian == absl::string_view::npos ? release : version.substr(debian + kDebian.size()));
  using Version = std::tuple<int, int, int>;
  return number < Version(5, 19, 0) || number >= Version(6, 3, 10) ||
         (number >= Version(6, 1, 36) && number < Version(6, 2, 0));
}

absl::Status CheckPrivileges() {
  if (OwnNamespace("/proc/self/ns/user", kRootUserNamespace) != kRootUserNamespace) {
    return absl::PermissionDeniedError(
        "can't profile from inside a user namespace: BPF needs the host's root. Run it outside");
  }
  const std::pair<cap_value_t, const char*> needed[] = {
      {CAP_BPF, "CAP_BPF"},
      {CAP_PERFMON, "CAP_PERFMON"},
      {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"},
  };
  for (const auto& [capability, name] : needed) {
    if (HasCapability(capability) ||
        (capability != CAP_SYS_PTRACE && HasCapability(CAP_SYS_ADMIN))) {
      continue;
    }
    return absl::PermissionDeniedError(
        geteuid() == 0
            ? absl::StrCat("can't profile: this root lacks ", name,
                           ". In a container, start it with --privileged")
            : absl::StrCat("can't profile: uid ", geteuid(), " is not root. Run it with sudo"));
  }
  return absl::OkStatus();
}

absl::Status CheckKernelTypes() {
  if (access(kKernelTypesPath, R_OK) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "can't profile: there is no /sys/kernel/btf/vmlinux. Mount sysfs, on Linux 6.1 or later "
      "built with CONFIG_DEBUG_INFO_BTF");
}

absl::Status CheckProcfs() {
  std::error_code error;
  if (std::filesystem::read_symlink("/proc/self", error) == absl::StrCat(getpid())) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      "can't profile: /proc is not that of this pid namespace. Mount it, as unshare --mount-proc "
      "does");
}

absl::Status CheckHost() {
  RETURN_IF_ERROR(CheckPrivileges());
  RETURN_IF_ERROR(CheckKernelTypes());
  return CheckProcfs();
}

HostAbilities ProbeHost() {
  const utsname names = Uname();
  const uint32_t pid_namespace = OwnNamespace("/proc/self/ns/pid", kRootPidNamespace);
  HostAbilities host;
  host.for_kernel = {
      .address_mask = ReturnAddressMask(),
      .root_pid_namespace = kRootPidNamespace,
      .own_pid_namespace = pid_namespace == kRootPidNamespace ? 0 : pid_namespace,
      .may_read_user_memory = CanReadUserMemorySafely(names.release, names.version),
      .may_read_kernel_memory = MayReadKernelMemory(),
  };
  std::vector<CgroupMount> mounts = CgroupMounts();
  std::erase_if(mounts, [](const CgroupMount& mount) { return mount.hierarchy == 0; });
  for (size_t i = 0; i < 2 && !mounts.empty(); ++i) {
    host.for_kernel.v1_hierarchies[i] = mounts[std::min(i, mounts.size() - 1)].hierarchy;
  }
  if (host.for_kernel.may_read_user_memory == 0) {
    host.limitations.push_back(
        absl::StrCat("user stacks have only their leaf: reading them can deadlock Linux ",
                     names.release, ". Upgrade to 6.1.36, 6.3.10, 6.4 or later"));
  }
  if (host.for_kernel.may_read_kernel_memory == 0) {
    host.limitations.emplace_back(
        "cgroup paths and containers are unknown: lockdown keeps BPF from reading them. Boot with "
        "lockdown=integrity to have them");
  }
  if (host.for_kernel.own_pid_namespace != 0) {
    host.limitations.emplace_back(
        "only the processes of this pid namespace are visible. Run in the host's (--pid=host) for "
        "the whole machine");
  }
  if (!HasCapability(CAP_SYS_ADMIN) && !HasCapability(CAP_CHECKPOINT_RESTORE)) {
    host.limitations.emplace_back(
        "deleted binaries can't be read, so their stacks are broken. Add CAP_CHECKPOINT_RESTORE");
  }
  return host;
}

}  // namespace wideprof
