#include "userspace/fleet/collect/inventory_source.h"

#include "userspace/client/client.h"

namespace wideprof::fleet {

absl::StatusOr<std::string> InventorySource::ReadText() const {
  if (!is_service()) return ReadFile(config_.inventory, client::kMaxInventoryBytes);
  return client::Fetch({.url = config_.inventory,
                        .headers = {{"Accept", api::kJsonType}},
                        .credentials = config_.inventory_credentials},
                       config_.timeout_ns);
}

absl::StatusOr<std::optional<InventorySource::Hosts>> InventorySource::Read() {
  if (config_.inventory.empty()) return Hosts();
  // A URL may hold a password.
  const std::string name = is_service() ? "the inventory service" : config_.inventory;
  absl::StatusOr<std::string> text = ReadText();
  if (!text.ok()) return is_service() ? WithContext(text.status(), name) : text.status();
  if (text.value() == last_text_) return std::nullopt;
  absl::StatusOr<Hosts> hosts = client::ParseInventory(*text);
  RETURN_IF_ERROR(WithContext(hosts.status(), name));
  for (client::InventoryHost& host : *hosts) {
    if (config_.inventory_port != 0)
      host.url = absl::StrCat(host.url.substr(0, host.url.rfind(':') + 1), config_.inventory_port);
  }
  last_text_ = *std::move(text);
  return *std::move(hosts);
}

}  // namespace wideprof::fleet
