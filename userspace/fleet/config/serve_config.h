// The section [serve] of the settings file. docs/fleet-server.md explains each key.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/config/values.h"

namespace wideprof::fleet {

enum class Right : uint8_t { kView, kSql, kSymbols, kUpload };
// As the settings spell it.
absl::string_view NameOf(Right right);

struct ServedUser {
  bool Has(Right right) const;

  // It must show each of these that is not empty.
  std::string token_sha256;
  std::string subject;  // "*" for any certificate that client_ca vouches for
  std::vector<Right> rights = {Right::kView, Right::kSql, Right::kSymbols};
};

struct ServeConfig {
  ListenAddress listen = {"127.0.0.1", 7461};
  std::string certificate_pem;
  std::string key_pem;
  std::string client_ca_pem;
  std::vector<std::string> host_names;  // lower-case
  std::vector<ServedUser> users;
  int64_t query_timeout_ns = 60 * kSecondNs;
  int64_t sql_timeout_ns = 30 * kSecondNs;
  uint64_t sql_memory_bytes = uint64_t{2} << 30;
  uint64_t max_upload_bytes = uint64_t{4} << 30;
};

void ReadServe(ConfigSection& in, ServeConfig& config);

}  // namespace wideprof::fleet
