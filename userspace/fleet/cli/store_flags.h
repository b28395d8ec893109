// The flags that subcommands share.
#pragma once

#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/fleet/config/config.h"
#include "userspace/fleet/query/selection.h"

namespace wideprof::fleet {

class StoreFlags {
 public:
  // --store and --config, followed by a command's `own`.
  std::vector<Flag> FlagsAnd(std::vector<Flag> own);

  // Fails if --store was not given, or the settings are wrong.
  absl::StatusOr<FleetConfig> Load() const;
  const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
  std::string config_;
};

class SelectionFlags {
 public:
  // -e, --from, --to, --where and --campaign, followed by a command's `own`.
  std::vector<Flag> FlagsAnd(std::vector<Flag> own);
  absl::StatusOr<Selection> Parse() const;
  bool operator==(const SelectionFlags&) const = default;

 private:
  std::string event_ = "cpu";
  std::string from_;
  std::string to_;
  std::string campaign_;
  std::vector<std::string> filters_;
};

}  // namespace wideprof::fleet
