#include "userspace/cli/target_flags.h"

#include <pwd.h>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gatekeeper/api/requests.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"
#include "userspace/sampler/cpus.h"

namespace wideprof {
namespace {

absl::StatusOr<uint32_t> ParseTaskId(absl::string_view flag, const std::string& text) {
  int32_t id = 0;
  if (!absl::SimpleAtoi(text, &id) || id <= 0) {
    return absl::InvalidArgumentError(absl::StrCat(flag, ": \"", text, "\" is not an id"));
  }
  return id;
}

absl::StatusOr<uint32_t> ParseUser(const std::string& text) {
  if (uint32_t uid = 0; absl::SimpleAtoi(text, &uid)) return uid;
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  return absl::InvalidArgumentError(
      absl::StrCat("-u: there is no user \"", text, "\". Give a name or a number"));
}

}  // namespace

absl::StatusOr<uint32_t> ParseFrequency(const std::string& text) {
  uint32_t hertz = 0;
  if (absl::SimpleAtoi(text, &hertz) && hertz >= 1 && hertz <= api::kMaxFrequencyHz) return hertz;
  return absl::InvalidArgumentError(absl::StrCat(
      "-F: \"", text, "\" is not a number of samples a second from 1 to ", api::kMaxFrequencyHz));
}

std::vector<std::string> SplitCommas(const std::vector<std::string>& values) {
  std::vector<std::string> parts;
  for (const std::string& value : values) {
    for (const absl::string_view part : absl::StrSplit(value, ',')) {
      parts.emplace_back(absl::StripAsciiWhitespace(part));
    }
  }
  return parts;
}

void TargetFlags::AppendTo(std::vector<Flag>& flags) {
  flags.insert(
      flags.end(),
      {
          {"-d,--duration", "DURATION",
           "How long, such as 10s or 5m; else until COMMAND ends or Ctrl-C", &duration_},
          {"-a,--all-cpus", "", "The whole machine, also when there is a COMMAND", &all_},
          {"-p,--pid", "PID,...", "These processes and their descendants", &pids_},
          {"-t,--tid", "TID", "This thread", &tid_},
          {"-C,--cpu", "CPUS", "These CPUs, such as 0-3,8", &cpus_},
          {"-u,--uid", "USER", "This user's processes", &user_},
          {"--cgroup", "PATH", "This cgroup and those below it", &cgroup_},
          {"--unit", "NAME", "This systemd unit", &unit_},
          {"--container", "ID", "This container, by the start of its id", &container_},
          {"COMMAND", "", "After --, a command to run. With no other target, it is the target",
           &command_},
      });
}

bool TargetFlags::targets_command() const {
  return !command_.empty() && !all_ && pids_.empty() &&
         absl::StrCat(tid_, cpus_, user_, cgroup_, unit_, container_).empty();
}

absl::StatusOr<std::optional<int64_t>> TargetFlags::ParseDurationNs() const {
  if (duration_.empty()) return std::nullopt;
  const absl::StatusOr<int64_t> duration = wideprof::ParseDurationNs(duration_, kSecondNs);
  if (!duration.ok()) return WithContext(duration.status(), "-d");
  return *duration;
}

absl::StatusOr<TargetRequest> TargetFlags::ParseRequest() const {
  if (!cgroup_.empty() + !unit_.empty() + !container_.empty() > 1) {
    return absl::InvalidArgumentError("give only one of --cgroup, --unit and --container");
  }
  TargetRequest request = {
      .whole_machine = all_, .cgroup = cgroup_, .unit = unit_, .container = container_};
  for (const std::string& text : SplitCommas(pids_)) {
    ASSIGN_OR_RETURN(request.pids.emplace_back(), ParseTaskId("-p", text));
  }
  if (!tid_.empty()) {
    ASSIGN_OR_RETURN(request.tid, ParseTaskId("-t", tid_));
  }
  if (!user_.empty()) {
    ASSIGN_OR_RETURN(request.uid, ParseUser(user_));
  }
  if (all_ && !request.Describe().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("-a is the whole machine, and can't be narrowed to ", request.Describe()));
  }
  if (!cpus_.empty()) {
    const absl::StatusOr<CpuList> cpus = ParseCpuList(cpus_);
    RETURN_IF_ERROR(WithContext(cpus.status(), "-C"));
    request.cpus = *cpus;
  }
  return request;
}

absl::Status TargetFlags::CheckForOtherHost() const {
  if (uint32_t uid = 0; !user_.empty() && !absl::SimpleAtoi(user_, &uid)) {
    return absl::InvalidArgumentError(
        "-u: on another host a user may have another id. Give the number");
  }
  if (!targets_command()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "COMMAND runs here, so it can't be the target on another host. Add a target, such as -a");
}

}  // namespace wideprof
