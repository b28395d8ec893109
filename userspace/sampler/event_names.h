// What perf_event_open must be told for an event's name.
#pragma once

#include <linux/perf_event.h>

#include <string>

#include "userspace/base/status.h"

namespace wideprof {

struct NamedEvent {
  std::string name;              // the usual one, if it was asked for by another
  perf_event_attr attributes{};  // its type and config, and what it excludes
};

// Takes "cpu", perf's common names and, by loading libpfm4 just then, any that it knows.
absl::StatusOr<NamedEvent> FindEvent(const std::string& name);

}  // namespace wideprof
