// pprof and OTLP know an event by its name and unit, whatever the kind of core.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

struct EventColumns {
  struct Column {
    const Event* event = nullptr;
    uint64_t period = 0;  // the weight of one sample: from the rate for time, or else the mean
  };
  // Those with samples, in the header's order; if none has any, the first.
  std::vector<Column> columns;
  std::vector<uint32_t> column_of_event;
};

EventColumns ColumnsOfEvents(const Profile& profile, absl::Span<const Sample> samples);

// When some samples were taken. `end` is after the last, and the range is never empty.
struct TimeRange {
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;
};

// For all of a profile's samples, it also covers the whole recording.
TimeRange RangeOfSamples(const Profile& profile, absl::Span<const Sample> samples);

}  // namespace wideprof
