// `stat` through one daemon, or through many.
#pragma once

#include <functional>
#include <vector>

#include "gatekeeper/api/requests.h"
#include "userspace/cli/measured_run.h"
#include "userspace/cli/stat_table.h"
#include "userspace/client/inventory.h"

namespace wideprof {

// `on_rows` gets one interval's rows at a time. If none came at all, it is called once with none.
absl::Status CountThroughDaemon(
    const client::Endpoint& daemon, const api::StatRequest& request, MeasuredRun& run,
    const std::function<absl::Status()>& on_accepted,
    const std::function<absl::Status(std::vector<CounterRow>)>& on_rows);

// In the order of `hosts`. The request must have a duration.
absl::StatusOr<std::vector<HostRows>> CountOnHosts(const std::vector<client::InventoryHost>& hosts,
                                                   const client::Credentials& credentials,
                                                   const api::StatRequest& request);

// Each line has "host", and that of a host that failed has "error".
std::string HostRowsToJson(const std::vector<HostRows>& hosts);

}  // namespace wideprof
