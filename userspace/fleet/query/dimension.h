// A dimension's name, resolved.
#pragma once

#include <string>

#include "userspace/fleet/store/dictionary.h"

namespace wideprof::fleet {

// How much of a sample a table keeps; each keeps what the next does.
enum class Grain { kSamples, kHourly, kDaily };

struct ResolvedDimension {
  enum class Kind { kColumn, kLabel, kFunction, kBinary, kBuildId, kStack };

  static absl::StatusOr<ResolvedDimension> Of(absl::string_view name);

  bool is_of_source() const { return kind <= Kind::kLabel; }
  // The coarsest table that can be grouped by it.
  Grain grain() const;
  // If is_of_source.
  absl::string_view ValueOf(const Source& source) const;
  // If not, and not kStack.
  absl::string_view ValueOf(const Dictionary& dictionary, int32_t leaf_frame) const;

  Kind kind = Kind::kColumn;
  Dimension column = kHost;
  std::string label;
};

}  // namespace wideprof::fleet
