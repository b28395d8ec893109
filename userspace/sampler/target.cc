#include "userspace/sampler/target.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/subprocess.h"

namespace wideprof {
namespace {

// Parents to children. /proc/PID/task/TID/children would be quicker, but not every kernel has it.
std::multimap<uint32_t, uint32_t> ReadProcessTree() {
  std::multimap<uint32_t, uint32_t> children;
  for (const std::string& name : ListFolder("/proc")) {
    uint32_t pid = 0;
    if (!absl::SimpleAtoi(name, &pid)) continue;
    // PID (NAME) STATE PARENT ..., where NAME can hold anything.
    const std::string stat = ReadFile(absl::StrCat("/proc/", pid, "/stat")).value_or("");
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    char state = 0;
    if (uint32_t parent = 0; fields >> state >> parent) children.emplace(parent, pid);
  }
  return children;
}

}  // namespace

absl::Status MarkProcess(int marks_fd, uint32_t pid, const wp_mark& mark) {
  ASSIGN_OR_RETURN(const Fd process, OpenProcess(pid));
  const int key = process.get();
  wp_marks marks{};
  bpf_map_lookup_elem(marks_fd, &key, &marks);
  marks.serials[mark.entry] = mark.serial;
  if (bpf_map_update_elem(marks_fd, &key, &marks, BPF_ANY) != 0) {
    return ErrnoError(absl::StrCat("can't follow process ", pid));
  }
  return absl::OkStatus();
}

wp_target Target::ForKernel(const wp_mark& mark) const {
  wp_target target = {.tid = tid.value_or(0), .uid = uid.value_or(0), .mark = mark};
  if (!pids.empty()) target.flags |= WP_TARGET_MARKED;
  if (tid) target.flags |= WP_TARGET_THREAD;
  if (uid) target.flags |= WP_TARGET_USER;
  if (cgroup) {
    target.flags |= WP_TARGET_CGROUP;
    target.hierarchy = cgroup->hierarchy;
    target.cgroup_inode = cgroup->inode;
  }
  return target;
}

bool Target::IncludesCpu(int cpu) const {
  return cpus.empty() || std::ranges::binary_search(cpus, cpu);
}

absl::StatusOr<Target> ResolveTarget(const TargetRequest& request) {
  Target target = {request.pids, request.tid, request.uid, {}, request.cpus, request.Describe()};
  for (const uint32_t pid : target.pids) RETURN_IF_ERROR(OpenProcess(pid).status());
  if (target.tid && access(absl::StrCat("/proc/", *target.tid).c_str(), F_OK) != 0) {
    return absl::NotFoundError(absl::StrCat("there is no thread ", *target.tid));
  }
  const CpuList online = OnlineCpus();
  for (const int cpu : target.cpus) {
    if (!std::ranges::binary_search(online, cpu)) {
      return absl::InvalidArgumentError(absl::StrCat("-C: CPU ", cpu, " is not online"));
    }
  }
  if (!request.cgroup.empty()) {
    ASSIGN_OR_RETURN(target.cgroup, FindCgroup(request.cgroup));
  } else if (!request.unit.empty()) {
    ASSIGN_OR_RETURN(target.cgroup, FindUnitCgroup(request.unit));
  } else if (!request.container.empty()) {
    ASSIGN_OR_RETURN(target.cgroup, FindContainerCgroup(request.container));
  }
  return target;
}

std::vector<uint32_t> ListDescendants(const std::vector<uint32_t>& pids) {
  std::multimap<uint32_t, uint32_t> children = ReadProcessTree();
  std::vector<uint32_t> family = pids;
  for (size_t parent = 0; parent < family.size(); ++parent) {
    while (const auto child = children.extract(family[parent])) family.push_back(child.mapped());
  }
  return {family.begin() + static_cast<ptrdiff_t>(pids.size()), family.end()};
}

void MarkDescendants(int marks_fd, const std::vector<uint32_t>& pids, const wp_mark& mark) {
  // A descendant can fork between the listing and its own marking, so look until none is new.
  constexpr int kMaxRounds = 3;
  absl::flat_hash_set<uint32_t> marked;
  for (int round = 0; round < kMaxRounds; ++round) {
    const size_t known = marked.size();
    for (const uint32_t pid : ListDescendants(pids)) {
      if (marked.insert(pid).second)
        MarkProcess(marks_fd, pid, mark).IgnoreError();  // if it has exited
    }
    if (marked.size() == known) break;
  }
}

}  // namespace wideprof
