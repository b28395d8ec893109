// STORE/hosts.json: a row for each host, which the web pages show, and all else that the collector
// needs to carry on. It may lag behind the store, since a dump that comes twice is kept once.
#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/collect/hosts.h"
#include "userspace/fleet/collect/wanted_binaries.h"

namespace wideprof::fleet {

// A time in which spools were not pulled, and rounds stood for the whole fleet's use of these
// events. Windows of that time would count it again.
struct RoundsOnlySpan {
  int64_t from_unix_ns = 0;
  int64_t until_unix_ns = 0;
  std::vector<std::string> events;
};

// Makes the latest span, or a new one, cover the present.
void NoteRoundsOnly(const RoundsConfig& rounds, bool is_once, int64_t now_unix_ns,
                    std::vector<RoundsOnlySpan>& spans);

struct SavedState {
  std::vector<HostRecord> hosts;
  std::vector<BinarySource> wanted_binaries;
  int64_t rounds_finished_unix_ns = 0;  // 0 unless there were rounds
  std::vector<RoundsOnlySpan> rounds_only;
};

// A store that has none gives an empty state.
absl::StatusOr<SavedState> ReadSavedState(const std::string& store);
absl::Status WriteSavedState(const std::string& store, const SavedState& state);

}  // namespace wideprof::fleet
