// What can be told of a user's SQL from its words. Nothing here guards anything.
#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/store/views.h"

namespace wideprof::fleet {

// False if it may read the clock or draw random numbers.
bool IsRepeatable(absl::string_view sql);

// Those of `views` that it may need, in order. Making them all would take longer than most queries.
std::vector<View> ViewsNeededBy(absl::string_view sql, const std::vector<View>& views);

// Quotes the column `binary`, which is a keyword to DuckDB.
std::string QuoteBinary(absl::string_view sql);

}  // namespace wideprof::fleet
