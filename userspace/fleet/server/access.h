// Who may ask the server for what, and from which pages.
#pragma once

#include "userspace/fleet/config/serve_config.h"
#include "userspace/fleet/listener/listener.h"

namespace wideprof::fleet {

// Fails for an address beyond loopback that lacks TLS or users.
absl::Status CheckExposure(const ServeConfig& config);

// Whether whoever reaches the port may do all but upload: on loopback, until a user may view.
bool IsOpen(const ServeConfig& config);

// Refuses what a browser sends for another site's page, also one whose name has come to lead here.
absl::Status CheckSite(const ServeConfig& config, const HttpRequest& request);

absl::Status Authorize(const ServeConfig& config, const HttpRequest& request, Right right);

}  // namespace wideprof::fleet
