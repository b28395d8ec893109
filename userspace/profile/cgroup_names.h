// What a cgroup's path says of the work in it.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace wideprof {

// The innermost container id in a cgroup's path, as Docker, containerd, CRI-O and Podman put it
// there, or the name of an LXC container. Empty if there is none.
std::string ContainerOfCgroup(absl::string_view path);

// The same for one name in a path.
absl::string_view ContainerOfName(absl::string_view name);

// The innermost systemd service in the path, but for a user's session manager; or "".
std::string UnitOfCgroup(absl::string_view cgroup);
// The UID of the Kubernetes pod in the path, or "".
std::string PodOfCgroup(absl::string_view cgroup);

}  // namespace wideprof
