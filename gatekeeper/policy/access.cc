#include "gatekeeper/policy/access.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

absl::Status Denied(const auto&... words) {
  return absl::PermissionDeniedError(Printable(absl::StrCat(words...)));
}

bool Includes(const Grantees& grantees, const Caller& caller) {
  return absl::c_linear_search(grantees.uids, caller.uid) ||
         absl::c_any_of(grantees.gids, [&](uint32_t gid) {
           return gid == caller.gid || absl::c_linear_search(caller.groups, gid);
         });
}

template <typename T>
void AddNew(const std::vector<T>& values, std::vector<T>& list) {
  for (const T& value : values) {
    if (!absl::c_linear_search(list, value)) list.push_back(value);
  }
}

Visibility VisibilityOf(const AccessConfig& access, const Caller& caller) {
  if (caller.is_root || Includes(access.machine, caller)) return Visibility::Everything();
  Visibility visibility = {.kernel_stacks = access.kernel_stacks};
  if (access.own_processes && caller.uid != Caller::kNoId) {
    visibility.own_uid = caller.uid;
    visibility.own_pid_namespace = caller.pid_namespace;
  }
  for (const Grant& grant : access.grants) {
    if (!Includes(grant.to, caller)) continue;
    AddNew(grant.of_uids, visibility.granted_uids);
    AddNew(grant.of_cgroups, visibility.granted_cgroups);
  }
  return visibility;
}

bool IsBlind(const Visibility& visibility) {
  return !visibility.own_uid && visibility.granted_uids.empty() &&
         visibility.granted_cgroups.empty();
}

// What the administrator must do to open the whole machine. NAME is left to the shell, since a
// look-up here could wait for a directory service.
std::string MachineCure(const AccessConfig& access, const Caller& caller) {
  const std::string& group = access.machine_group_name;
  if (group.empty()) {
    return absl::StrCat("[access] machine_users = [", caller.uid, "] in wideprofd.toml");
  }
  std::string join = absl::StrCat("usermod -aG ", group, " $(id -nu ", caller.uid, ")");
  if (!access.machine.gids.empty()) return join;
  return absl::StrCat("groupadd -f ", group, " && ", join, " && systemctl reload wideprofd");
}

// `instead` is empty, or ends in ", or".
absl::Status DenyMachine(const AccessConfig& access, const Caller& caller, absl::string_view what,
                         absl::string_view instead = "") {
  const std::string& group = access.machine_group_name;
  return Denied("can't ", what, ": uid ", caller.uid, " is not in ",
                group.empty() ? "machine_users" : absl::StrCat("group \"", group, "\""), ". ",
                instead, instead.empty() ? "Ask" : " ask", " for: ", MachineCure(access, caller));
}

absl::StatusOr<Visibility> AuthorizeClient(const Caller::Remote& client, Action action) {
  const auto [has, right] = action == Action::kLive ? std::pair(client.rights.profile, "profile")
                            : action == Action::kFetchBinary
                                ? std::pair(client.rights.binaries, "binaries")
                                : std::pair(client.rights.read, "read");
  if (has) return Visibility::Everything();
  return Denied("client \"", client.name, "\" lacks the right \"", right, "\". Ask for: \"", right,
                "\" in the rights of its [[remote.client]] in wideprofd.toml");
}

}  // namespace

absl::StatusOr<Visibility> Authorize(const DaemonConfig& config, const Caller& caller,
                                     Action action, const TargetRequest& target) {
  if (caller.remote) return AuthorizeClient(*caller.remote, action);
  const AccessConfig& access = config.access;
  Visibility visibility = VisibilityOf(access, caller);
  if (visibility.everything) return visibility;
  if (action == Action::kRawDumps) {
    return DenyMachine(access, caller, "read the whole machine's dumps");
  }
  if (action == Action::kFetchBinary) return DenyMachine(access, caller, "fetch binaries");
  if (IsBlind(visibility)) {
    return DenyMachine(access, caller, "profile anything, since own_processes is off");
  }
  if (target.whole_machine) {
    return DenyMachine(
        access, caller, "profile the whole machine",
        absl::StrCat("Leave out -a to profile ", DescribeVisibility(visibility), ", or"));
  }
  // A granted cgroup may hold that user's processes, but only some: the request must say so.
  const bool is_within_grant =
      !visibility.granted_cgroups.empty() &&
      !(target.cgroup.empty() && target.unit.empty() && target.container.empty());
  if (target.uid && target.uid != visibility.own_uid && !is_within_grant &&
      !absl::c_linear_search(visibility.granted_uids, *target.uid)) {
    return Denied("can't profile uid ", *target.uid, ": as uid ", caller.uid, " you may see only ",
                  DescribeVisibility(visibility),
                  ". Ask for this under [access] in wideprofd.toml: grant = [{users = [",
                  caller.uid, "], of_users = [", *target.uid, "]}]");
  }
  return visibility;
}

std::string DescribeVisibility(const Visibility& visibility) {
  if (visibility.everything) return "the whole machine";
  if (IsBlind(visibility)) return "nothing";
  std::vector<std::string> parts;
  if (visibility.own_uid) parts.emplace_back("your own processes");
  for (const uint32_t uid : visibility.granted_uids) {
    parts.push_back(absl::StrCat("the processes of uid ", uid));
  }
  for (const std::string& path : visibility.granted_cgroups) parts.push_back("cgroup " + path);
  const std::string last = parts.back();
  parts.pop_back();
  return parts.empty() ? last : absl::StrCat(absl::StrJoin(parts, ", "), " and ", last);
}

std::string DescribeTarget(const std::string& asked, const Visibility& visibility) {
  if (asked.empty()) return DescribeVisibility(visibility);
  return visibility.everything ? asked
                               : absl::StrCat(asked, ", of ", DescribeVisibility(visibility));
}

absl::Status AuthorizeTask(const DaemonConfig& config, const Caller& caller,
                           const Visibility& visibility, uint32_t id,
                           absl::Span<const Thread> task) {
  if (visibility.everything ||
      std::ranges::any_of(task, [&](const Thread& view) { return visibility.Allows(view); })) {
    return absl::OkStatus();
  }
  // The same words whoever owns it, which hidepid may keep from the caller.
  return DenyMachine(config.access, caller,
                     absl::StrCat("profile pid ", id, ", which is another user's or privileged"));
}

}  // namespace wideprof
