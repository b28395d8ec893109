// CPI by service and platform.
#include "userspace/fleet/insight/cpi.h"

#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {

Reply GetCpi(const Call& call) {
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  ASSIGN_OR_RETURN(const std::vector<CpiRow> found,
                   FindCpi(call.engine(), call.site.runner, selection, call.stop));
  Json rows = Json::array();
  for (const CpiRow& row : found) {
    rows.push_back({{"service", row.service},
                    {"platform", row.platform},
                    {"core_type", row.core_type},
                    {"cpi", OrNull(row.cpi)},
                    {"error", OrNull(row.error)},
                    {"cycles", OrNull(row.cycles)},
                    {"instructions", OrNull(row.instructions)},
                    {"cpu_seconds", OrNull(row.cpu_seconds)},
                    {"sampled", row.is_sampled},
                    {"windows", row.windows},
                    {"samples", row.samples}});
  }
  return JsonContent({{"rows", rows}});
}

}  // namespace wideprof::fleet
