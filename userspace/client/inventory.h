// The list of a fleet's hosts, in any of three forms:
//
//   web1:7460 service=web zone="north 1"   # a host on each line
//   [{"targets": ["web1:7460"], "labels": {"service": "web"}}]
//
// or the second in YAML. Those two are Prometheus's file_sd and http_sd.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof::client {

inline constexpr size_t kMaxInventoryBytes = 16 << 20;

struct InventoryHost {
  std::string name;  // as it was written
  std::string url;
  std::map<std::string, std::string> labels;  // without Prometheus's own, which begin with "__"
};

// A host that is repeated counts once, and its first value of a label stands. Only an explicit
// empty list may name no host, since a file that is being written can look empty. A failure starts
// with "line N: " if one is to blame.
absl::StatusOr<std::vector<InventoryHost>> ParseInventory(absl::string_view text);
absl::StatusOr<std::vector<InventoryHost>> ReadInventory(const std::string& path);

}  // namespace wideprof::client
