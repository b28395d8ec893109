// Which versions of each application a selection has, and in what order.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "userspace/fleet/query/engine.h"
#include "userspace/fleet/store/dictionary.h"

namespace wideprof::fleet {

// What has versions. A label gives all of a service one version. A build ID is that of one program,
// of which a service may run several.
struct Application {
  static Application Of(const Source& source);

  // The selection's samples of this in one version.
  Selection Narrow(Selection selection, const std::string& version) const;
  std::string Name() const;
  auto operator<=>(const Application&) const = default;

  std::string service;
  std::string process;  // empty where the version is a label
};

struct VersionHistory {
  Application application;
  double value = 0;
  std::vector<std::string> versions;  // by the mean time of their samples, the earliest first
};

// The applications that have several versions, the largest first.
absl::StatusOr<std::vector<VersionHistory>> FindVersions(Engine& engine, const Selection& selection,
                                                         const std::stop_token& stop);

}  // namespace wideprof::fleet
