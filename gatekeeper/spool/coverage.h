// Says which parts of a range of time are missing or thinned.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wideprof {

struct HeldPart {
  int64_t from_unix_ns = 0;
  int64_t to_unix_ns = 0;
  uint32_t thinning = 0;
};

// "from 2027-01-01T02:30:00Z to 2027-01-01T02:40:00Z"
std::string DescribeRange(int64_t from_unix_ns, int64_t to_unix_ns);

// A bounded number of notices. `parts` lie within the range, in any order, and may overlap.
std::vector<std::string> DescribeCoverage(std::vector<HeldPart> parts, int64_t from_unix_ns,
                                          int64_t to_unix_ns);

}  // namespace wideprof
