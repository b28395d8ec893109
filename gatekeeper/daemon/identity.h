// Lets a job open what a caller could, and nothing else.
#pragma once

#include <sys/types.h>

#include <vector>

namespace wideprof {

struct Identity {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

// Takes these as its effective ids for good, with no capabilities. The real and saved ids become
// nobody's, so that the user can neither signal nor trace this process.
[[nodiscard]] bool ReadFilesAs(const Identity& identity);

}  // namespace wideprof
