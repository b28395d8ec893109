// A selection's flat profiles by time, host and version, from one pass over its samples.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/analysis/stability.h"
#include "userspace/fleet/insight/versions.h"
#include "userspace/fleet/query/scan.h"

namespace wideprof::fleet {

// Samples by the function of their leaf. A binary's unnamed functions are one.
struct FlatProfile {
  FlatProfile& operator+=(const FlatProfile& other);

  double Entropy() const;
  std::vector<int32_t> Top(size_t count) const;
  SampledShares SharesOf(absl::Span<const int32_t> functions) const;
  // The same, for what is left without `part`.
  SampledShares SharesWithout(const FlatProfile& part, absl::Span<const int32_t> functions) const;

  absl::flat_hash_map<int32_t, double> values;
  Amount all;
  double squares = 0;  // of the samples' weights
};

inline constexpr int64_t kDayNs = 86'400 * kSecondNs;

struct ProfileGroups {
  static absl::StatusOr<ProfileGroups> Of(const Query& query, int64_t step_ns);

  struct Period {
    FlatProfile functions;
    std::map<std::string, double> services;
  };

  FlatProfile whole;
  // By their starts, which count from 1970 in UTC.
  std::map<int64_t, Period> periods;
  std::map<int64_t, FlatProfile> days;
  std::map<std::string, std::map<std::string, FlatProfile>> hosts_of_service;
  std::map<std::pair<Application, std::string>, FlatProfile> versions;
};

}  // namespace wideprof::fleet
