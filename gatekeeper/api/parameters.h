// Takes typed values out of a query, and remembers the first thing that is wrong with it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gatekeeper/api/protocol.h"

namespace wideprof::api {

// Each call takes the parameter of that name, and gives nothing if it is absent or wrong.
class Parameters {
 public:
  explicit Parameters(Query query) : rest_(std::move(query)) {}

  std::optional<std::string> Text(absl::string_view name);
  // Of a parameter that may repeat.
  std::vector<std::string> Texts(absl::string_view name, size_t max_count);
  // Of one whose values have commas between them.
  std::vector<std::string> Words(absl::string_view name, size_t max_count);
  bool Switch(absl::string_view name);
  std::optional<int64_t> Number(absl::string_view name, int64_t min, int64_t max);
  std::vector<int64_t> Numbers(absl::string_view name, int64_t min, int64_t max, size_t max_count);
  std::optional<int64_t> DurationNs(absl::string_view name, int64_t min_ns = 1);
  // RFC 3339, or seconds since 1970.
  std::optional<int64_t> UnixNs(absl::string_view name);

  void Refuse(absl::string_view name, absl::string_view why);
  // The first fault, if any. A parameter that was not taken is one.
  absl::Status Finish();

 private:
  std::vector<std::string> Take(absl::string_view name);
  std::vector<std::string> Bounded(absl::string_view name, std::vector<std::string> values,
                                   size_t max_count);
  std::optional<int64_t> ToNumber(absl::string_view name, absl::string_view text, int64_t min,
                                  int64_t max);

  Query rest_;
  absl::Status status_;
};

}  // namespace wideprof::api
