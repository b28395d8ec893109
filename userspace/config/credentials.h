// The secrets and certificates that settings name. A failure says what is wrong with one, and the
// cure.
#pragma once

#include <string>

#include "userspace/base/status.h"

namespace wideprof {

// Tokens are kept and compared as their SHA-256, whose length tells nothing.
std::string HashOfToken(absl::string_view token);
// The file must be closed to other users.
absl::StatusOr<std::string> ReadToken(const std::string& path);
absl::StatusOr<std::string> ReadTokenHash(const std::string& path);

// Both return the file's text, which is PEM.
absl::StatusOr<std::string> ReadCertificate(const std::string& path);
// Checks the key against the certificate, unless that is empty.
absl::StatusOr<std::string> ReadKey(const std::string& path, const std::string& certificate_pem);

}  // namespace wideprof
