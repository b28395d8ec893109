// Answers "what ran between these two moments" with one dump.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "gatekeeper/spool/reading.h"
#include "userspace/profile/target_request.h"
#include "userspace/profile/visibility.h"

namespace wideprof {

struct HistoryRequest {
  std::string folder;  // Spool::folder
  int64_t from_unix_ns = 0;
  int64_t to_unix_ns = 0;  // exclusive
  TargetRequest target;
  std::string target_words;                   // for the dump's header
  std::vector<std::string> events;            // by their usual names; none for all
  std::map<std::string, std::string> labels;  // added to the windows' own, which win
  Visibility visibility;
  // Oldest first: Spool::unstored_dumps, then the windows that are still open, as far as they go.
  // One that has reached the folder meanwhile counts once.
  std::vector<std::string> unstored_dumps;

  // For a job of this same program.
  std::string Serialize() const;
  static absl::StatusOr<HistoryRequest> Parse(absl::string_view bytes);
};

// Writes one whole dump that holds only what `visibility` allows, in the memory of one window. Its
// notices name the parts of the range that are missing or thinned. Fails before the first byte,
// with kNotFound, if there is nothing of the range or of an event.
absl::Status WriteHistory(const HistoryRequest& request, ByteSink sink);

}  // namespace wideprof
