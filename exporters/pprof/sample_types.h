// Which events the columns of a pprof file's values stand for.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof::pprof {

struct ValueType {
  absl::string_view type;
  absl::string_view unit;
  bool operator==(const ValueType&) const = default;
};

struct EventSource {
  Event event;
  size_t weight_column = 0;
  uint64_t scale = 1;  // from that column's unit to the event's
  std::optional<size_t> count_column;
  uint64_t period = 0;  // in the event's unit; 0 if unknown

  // How many samples made these values: as the file says, or as its period implies, or else one.
  uint32_t CountOf(absl::Span<const uint64_t> values) const;
};

// The default one comes first.
std::vector<EventSource> EventsOfSampleTypes(absl::Span<const ValueType> types,
                                             absl::string_view default_type, ValueType period_type,
                                             uint64_t period);

}  // namespace wideprof::pprof
