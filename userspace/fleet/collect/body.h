// What a host has sent so far. All bodies share one budget, so that many hosts that each stay under
// their own limit can't fill the memory together.
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/status.h"

namespace wideprof::fleet {

class Body {
 public:
  explicit Body(uint64_t max_bytes) : max_bytes_(max_bytes) {}
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body();

  // kOutOfRange: it is over its own limit. kResourceExhausted: there is no room for it now.
  absl::Status Append(absl::string_view piece);
  const std::string& bytes() const { return bytes_; }

  // By all bodies together.
  static uint64_t BytesHeld();

 private:
  const uint64_t max_bytes_;
  std::string bytes_;
};

}  // namespace wideprof::fleet
