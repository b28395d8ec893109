// What a connection's job asks of GnuTLS beyond what libmicrohttpd does.
#pragma once

#include <string>

#include "gatekeeper/http/libraries.h"
#include "gatekeeper/http/messages.h"

namespace wideprof::http {

inline constexpr char kTlsPriorities[] =
    "SECURE128:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-SHA1:%SERVER_PRECEDENCE";

absl::Status ParseCredentials(const TlsCredentials& tls);

// The subject of the client's certificate; empty if it showed none. Fails unless the certificate
// is from the client CA, in date, and fit for a client.
absl::StatusOr<std::string> VerifiedSubject(gnutls_session_t session,
                                            std::string* common_name = nullptr);

}  // namespace wideprof::http
