// The half of `query` that runs named queries.
#pragma once

#include <string>
#include <vector>

#include "userspace/fleet/cli/store_flags.h"

namespace wideprof::fleet {

// Whether it is one word, which no SELECT is.
bool IsQueryName(absl::string_view text);
// A line for each, for --help.
std::string ListNamedQueries();

class NamedQueryFlags {
 public:
  // A command's `own`, followed by these.
  std::vector<Flag> FlagsAnd(std::vector<Flag> own);

  // Prints the answer.
  absl::StatusOr<int> Run(absl::string_view name, const std::string& store, bool use_cache,
                          absl::string_view format) const;
  // Fails if any was given, since SQL would ignore it.
  absl::Status CheckUnused() const;

  bool operator==(const NamedQueryFlags&) const = default;

 private:
  SelectionFlags selection_;
  std::string limit_ = "20";
  bool by_total_ = false;
  std::string by_;
  std::string old_version_;
  std::string new_version_;
};

}  // namespace wideprof::fleet
