// Which of a store's samples a query is about.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof::fleet {

// A dimension is one of:
//   host, host_id, platform, architecture, kernel, event, unit, core_type, campaign, service,
//   version, process, cgroup, container, pod
//   label:KEY                     "" where the label is absent
//   function, binary, build_id    of the stack's leaf
//   stack                         in a filter only: a function anywhere on the stack
struct Filter {
  std::string dimension;
  std::vector<std::string> values;  // any of them, exactly
  bool negated = false;
};

struct Selection {
  std::string event = "cpu";
  // A sample's time is the start of its window, or of its minute in a longer one.
  int64_t from_unix_ns = 0;
  int64_t to_unix_ns = INT64_MAX;  // exclusive
  std::string campaign;            // empty for the samples of none
  std::vector<Filter> filters;     // all must hold
};

// "service=web,db", "host!=a" or "label:zone=eu". A value with a comma is written "a\,b".
absl::StatusOr<Filter> ParseFilter(absl::string_view text);

// Every dimension that can be grouped by, but for labels.
std::vector<std::string> DimensionNames();

}  // namespace wideprof::fleet
