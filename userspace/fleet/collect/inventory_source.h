// Reads the inventory from its file or its service. It blocks, so it has a thread of its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/client/inventory.h"
#include "userspace/fleet/config/collect_config.h"

namespace wideprof::fleet {

class InventorySource {
 public:
  using Hosts = std::vector<client::InventoryHost>;

  explicit InventorySource(const CollectConfig& config) : config_(config) {}

  bool is_service() const { return ParseWebUrl(config_.inventory).ok(); }
  // Nothing if it is the same as the last that was read.
  absl::StatusOr<std::optional<Hosts>> Read();

 private:
  absl::StatusOr<std::string> ReadText() const;

  const CollectConfig& config_;
  std::optional<std::string> last_text_;
};

}  // namespace wideprof::fleet
