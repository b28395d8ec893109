#include "userspace/cli/target_flags.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"

namespace wideprof {
namespace {

absl::StatusOr<uint32_t> ParseTaskId(absl::string_view flag, const std::string& text) {
  int32_t id = 0;
  if (!absl::SimpleAtoi(text, &id) || id <= 0) {
    return absl::InvalidArgumentError(absl::StrCat(flag, ": \"", text, "\" is not an id"));
  }
  if (access(absl::StrCat("/proc/", id).c_str(), F_OK) != 0) {
    return absl::NotFoundError(
        absl::StrCat("there is no ", flag == "-p" ? "process " : "thread ", id));
  }
  return id;
}

absl::StatusOr<uint32_t> ParseUser(const std::string& text) {
  if (uint32_t uid = 0; absl::SimpleAtoi(text, &uid)) return uid;
  if (const passwd* user = getpwnam(text.c_str())) return user->pw_uid;
  return absl::InvalidArgumentError(
      absl::StrCat("-u: there is no user \"", text, "\". Give a name or a number"));
}

absl::StatusOr<CpuList> ParseOnlineCpus(const std::string& text) {
  absl::StatusOr<CpuList> cpus = ParseCpuList(text);
  if (!cpus.ok()) return WithContext(cpus.status(), "-C");
  const CpuList online = OnlineCpus();
  for (const int cpu : *cpus) {
    if (!std::ranges::binary_search(online, cpu)) {
      return absl::InvalidArgumentError(absl::StrCat("-C: CPU ", cpu, " is not online"));
    }
  }
  return cpus;
}

}  // namespace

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

absl::StatusOr<Target> TargetFlags::ParseTarget() const {
  if (!cgroup_.empty() + !unit_.empty() + !container_.empty() > 1) {
    return absl::InvalidArgumentError("give only one of --cgroup, --unit and --container");
  }
  Target target;
  std::vector<std::string> words;
  for (const std::string& text : SplitCommas(pids_)) {
    ASSIGN_OR_RETURN(target.pids.emplace_back(), ParseTaskId("-p", text));
  }
  if (!target.pids.empty()) {
    words.push_back(absl::StrCat("pid ", absl::StrJoin(target.pids, ", "), " and descendants"));
  }
  if (!tid_.empty()) {
    ASSIGN_OR_RETURN(target.tid, ParseTaskId("-t", tid_));
    words.push_back(absl::StrCat("thread ", *target.tid));
  }
  if (!user_.empty()) {
    ASSIGN_OR_RETURN(target.uid, ParseUser(user_));
    words.push_back(absl::StrCat("user ", user_));
  }
  if (!cgroup_.empty()) {
    ASSIGN_OR_RETURN(target.cgroup, FindCgroup(cgroup_));
    words.push_back(absl::StrCat("cgroup ", cgroup_));
  } else if (!unit_.empty()) {
    ASSIGN_OR_RETURN(target.cgroup, FindUnitCgroup(unit_));
    words.push_back(absl::StrCat("unit ", unit_));
  } else if (!container_.empty()) {
    ASSIGN_OR_RETURN(target.cgroup, FindContainerCgroup(container_));
    words.push_back(absl::StrCat("container ", container_));
  }
  if (all_ && !words.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("-a is the whole machine, and can't be narrowed to ", words[0]));
  }
  if (!cpus_.empty()) {
    ASSIGN_OR_RETURN(target.cpus, ParseOnlineCpus(cpus_));
    words.push_back(absl::StrCat("CPU ", cpus_));
  }
  // The command's own words stay out of the dump.
  target.description = targets_command() ? "the command and its descendants"
                       : words.empty()   ? "the whole machine"
                                         : absl::StrJoin(words, ", ");
  return target;
}

}  // namespace wideprof
