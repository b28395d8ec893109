// Results as bytes, for the cache and for a job's reply. Decode takes any bytes, and returns false
// if they are not a whole and sound result.
#pragma once

#include <string>

#include "userspace/fleet/query/queries.h"

namespace wideprof::fleet {

std::string Encode(const Rows& rows);
std::string Encode(const CallTree& tree);
std::string Encode(const SqlResult& result);

bool Decode(absl::string_view bytes, Rows& rows);
bool Decode(absl::string_view bytes, CallTree& tree);
bool Decode(absl::string_view bytes, SqlResult& result);

}  // namespace wideprof::fleet
