// The dumps that start in one hour and are in the tables, so that none is counted twice.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "userspace/fleet/ingest/dump_facts.h"

namespace wideprof::fleet {

class KnownDumps {
 public:
  // Adds those of `hour` in `snapshot`, but for the files in `read`, which it adds to.
  absl::Status Read(const Database& database, const Snapshot& snapshot, int64_t hour,
                    absl::flat_hash_set<std::string>& read);
  void Add(const DumpFacts& dump);

  // The id of the dump itself, or of another copy of its recording. Keys tell two dumps apart if
  // both came from a host with an ID, since two hosts may have one name.
  std::optional<std::string> Find(const DumpFacts& dump) const;

 private:
  struct Copy {
    std::string id;
    bool has_host_id;
  };

  absl::flat_hash_map<std::string, std::vector<Copy>> copies_of_recording_;
};

}  // namespace wideprof::fleet
