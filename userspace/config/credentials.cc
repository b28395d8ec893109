#include "userspace/config/credentials.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 1024;

absl::Status Unfit(const std::string& path, const auto&... cause) {
  return absl::FailedPreconditionError(absl::StrCat(path, " ", cause...));
}

absl::StatusOr<std::string> ReadCredential(const std::string& path, bool must_be_private) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return Unfit(path, "is not a regular file");
  }
  if (must_be_private && (status.st_mode & 077) != 0) {
    return Unfit(path, "is open to other users. Put a new token in it, and run: chmod 600 ", path);
  }
  const absl::StatusOr<std::string> text = ReadAll(file.get(), 4 << 20);
  if (!text.ok()) return WithContext(text.status(), absl::StrCat("can't read ", path));
  return std::string(absl::StripPrefix(*text, "\xef\xbb\xbf"));
}

// Null if the text holds none.
template <typename T>
std::unique_ptr<T, void (*)(T*)> ParsePem(const std::string& text,
                                          T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                          void (*release)(T*)) {
  BIO* input = BIO_new_mem_buf(text.data(), static_cast<int>(text.size()));
  char no_password[] = "";  // or OpenSSL would ask the terminal
  T* parsed = read(input, nullptr, nullptr, no_password);
  BIO_free(input);
  ERR_clear_error();
  return {parsed, release};
}

}  // namespace

std::string HashOfToken(absl::string_view token) {
  unsigned char hash[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), hash);
  return {std::begin(hash), std::end(hash)};
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadCredential(path, true));
  const absl::string_view token = absl::StripAsciiWhitespace(text);
  if (token.size() < kMinTokenBytes || token.size() > kMaxTokenBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Unfit(path, "must hold one token of ", kMinTokenBytes, " to ", kMaxTokenBytes,
                 " ASCII characters without spaces. Make one with: openssl rand -hex 32");
  }
  return std::string(token);
}

absl::StatusOr<std::string> ReadTokenHash(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string token, ReadToken(path));
  return HashOfToken(token);
}

absl::StatusOr<std::string> ReadCertificate(const std::string& path) {
  ASSIGN_OR_RETURN(std::string text, ReadCredential(path, false));
  if (ParsePem(text, PEM_read_bio_X509, X509_free) != nullptr) return text;
  return Unfit(path, "holds no certificate. Give a PEM file, with -----BEGIN CERTIFICATE-----");
}

absl::StatusOr<std::string> ReadKey(const std::string& path, const std::string& certificate_pem) {
  ASSIGN_OR_RETURN(std::string text, ReadCredential(path, false));
  const auto key = ParsePem(text, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (key == nullptr) return Unfit(path, "holds no private key. Give a PEM file with no password");
  const auto certificate = ParsePem(certificate_pem, PEM_read_bio_X509, X509_free);
  if (certificate != nullptr && X509_check_private_key(certificate.get(), key.get()) != 1) {
    return Unfit(path, "is not the key of the certificate. Give the one that it was made with");
  }
  return text;
}

}  // namespace wideprof
