// What BPF says of a task, in the model's terms.
#pragma once

#include <string>

#include "bpf/abi.h"
#include "userspace/profile/profile.h"

namespace wideprof {

Thread ThreadOfTask(const wp_task_facts& task, const std::string& cgroup_path);

}  // namespace wideprof
