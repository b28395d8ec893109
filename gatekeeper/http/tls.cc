#include "gatekeeper/http/tls.h"

#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace wideprof::http {
namespace {

gnutls_datum_t DatumOf(const std::string& bytes) {
  return {reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
          static_cast<unsigned>(bytes.size())};
}

std::string TextOf(const gnutls_datum_t& datum) {
  return {reinterpret_cast<const char*>(datum.data), datum.size};
}

absl::Status Refusal(absl::string_view why) {
  return absl::UnauthenticatedError(
      absl::StrCat("your certificate is refused: ", absl::StripAsciiWhitespace(why)));
}

}  // namespace

// Only jobs run this, and they end soon after, so nothing that GnuTLS allocates is freed.
absl::Status ParseCredentials(const TlsCredentials& tls) {
  gnutls_certificate_credentials_t credentials = nullptr;
  const gnutls_datum_t certificate = DatumOf(tls.certificate);
  const gnutls_datum_t key = DatumOf(tls.key);
  const gnutls_datum_t client_ca = DatumOf(tls.client_ca);
  int result = LIBRARY(gnutls_certificate_allocate_credentials)(&credentials);
  if (result >= 0) {
    result = LIBRARY(gnutls_certificate_set_x509_key_mem)(credentials, &certificate, &key,
                                                          GNUTLS_X509_FMT_PEM);
  }
  if (result < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("can't use the certificate and key, which must be PEM with no passphrase: ",
                     LIBRARY(gnutls_strerror)(result)));
  }
  if (!tls.client_ca.empty() && LIBRARY(gnutls_certificate_set_x509_trust_mem)(
                                    credentials, &client_ca, GNUTLS_X509_FMT_PEM) <= 0) {
    return absl::InvalidArgumentError("the client CA holds no certificate in PEM");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> VerifiedSubject(gnutls_session_t session, std::string* common_name) {
  unsigned count = 0;
  const gnutls_datum_t* chain = LIBRARY(gnutls_certificate_get_peers)(session, &count);
  if (chain == nullptr || count == 0) return "";

  char purpose[] = GNUTLS_KP_TLS_WWW_CLIENT;
  gnutls_typed_vdata_st demand = {GNUTLS_DT_KEY_PURPOSE_OID,
                                  reinterpret_cast<unsigned char*>(purpose)};
  unsigned faults = 0;
  gnutls_datum_t text{};
  gnutls_x509_crt_t certificate = nullptr;
  const absl::Cleanup release = [&] {
    std::free(text.data);
    LIBRARY(gnutls_x509_crt_deinit)(certificate);
  };
  int result = LIBRARY(gnutls_certificate_verify_peers)(session, &demand, 1, &faults);
  if (result >= 0 && faults != 0) {
    LIBRARY(gnutls_certificate_verification_status_print)(faults, GNUTLS_CRT_X509, &text, 0);
    return Refusal(TextOf(text));
  }
  if (result >= 0) result = LIBRARY(gnutls_x509_crt_init)(&certificate);
  if (result >= 0)
    result = LIBRARY(gnutls_x509_crt_import)(certificate, &chain[0], GNUTLS_X509_FMT_DER);
  if (result >= 0) result = LIBRARY(gnutls_x509_crt_get_dn3)(certificate, &text, 0);
  if (result < 0) return Refusal(LIBRARY(gnutls_strerror)(result));
  char name[256];
  if (size_t size = sizeof name;
      common_name != nullptr &&
      LIBRARY(gnutls_x509_crt_get_dn_by_oid)(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, 0, name,
                                             &size) >= 0) {
    common_name->assign(name, size);
  }
  return TextOf(text);
}

}  // namespace wideprof::http
