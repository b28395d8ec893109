// pprof's profile.proto. docs/exports.md says what goes where.
#pragma once

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "exporters/encoding/event_columns.h"
#include "userspace/profile/profile.h"

namespace wideprof {

struct PprofOptions {
  // Leaves the frames of files that have no name for pprof's own symbolizer. Otherwise they are
  // called what `report` calls them, and pprof does not look for binaries.
  bool raw = false;
  // Pyroscope keeps a series for each set of labels, so only the process and the container are
  // given; and it takes only letters, digits and "_" in the name of an event.
  bool for_pyroscope = false;
  std::optional<TimeRange> range;  // in place of the samples' own
};

// The content of a .pb.gz file, with all events.
std::string WritePprof(const Profile& profile, const PprofOptions& options = {});

// The same before it is compressed, for some of the profile's samples.
std::string EncodePprof(const Profile& profile, absl::Span<const Sample> samples,
                        const PprofOptions& options);

}  // namespace wideprof
