// A developer rebuilds between two recordings, and the first must keep its names.
#pragma once

#include <string>

namespace wideprof {

// Copies the dump's binaries that no package installed into the user's cache; under sudo, the
// caller's. What can't be copied is passed over.
void KeepOwnBuilds(const std::string& dump_path);

}  // namespace wideprof
