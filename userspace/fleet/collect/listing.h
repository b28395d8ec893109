// A daemon's answer to GET /v1/dumps, which may be a lie.
#pragma once

#include <string>
#include <vector>

#include "gatekeeper/spool/window.h"

namespace wideprof::fleet {

inline constexpr uint32_t kWindowsListed = 100;
inline constexpr size_t kMaxListingBytes = 64 << 10;

struct Listing {
  std::string host_id;
  int64_t now_unix_s = 0;
  std::vector<std::string> events;  // that its spool is given
  bool pushes = false;
  // In order of sequence, all of one epoch, and none after `next`.
  std::vector<SpoolWindow> windows;
  SpoolCursor next;
  bool is_restarted = false;
  bool has_more = false;
};

absl::StatusOr<Listing> ParseListing(absl::string_view text);

}  // namespace wideprof::fleet
