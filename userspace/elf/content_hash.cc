#include "userspace/elf/content_hash.h"

// The newer EVP calls first load OpenSSL's configuration and providers, which costs every fresh
// job milliseconds, and opens files.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/escaping.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

std::string Finish(SHA256_CTX& hash) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256_Final(digest, &hash);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), sizeof digest});
}

}  // namespace

absl::StatusOr<std::string> HashFile(int fd, int copy_to_fd) {
  struct stat status;
  if (fstat(fd, &status) != 0) return ErrnoError("can't read the file");
  if (!S_ISREG(status.st_mode)) return absl::FailedPreconditionError("not a regular file");
  const uint64_t size = status.st_size;
  if (size > kMaxHashedBytes) return absl::OutOfRangeError("the file is larger than 4 GiB");

  SHA256_CTX hash;
  SHA256_Init(&hash);
  char block[64 << 10];
  for (uint64_t at = 0; at < size;) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(fd, block, std::min(sizeof block, size - at), at));
    if (got < 0) return ErrnoError("can't read the file");
    if (got == 0) return absl::DataLossError("the file shrank while it was read");
    SHA256_Update(&hash, block, got);
    if (copy_to_fd >= 0) {
      RETURN_IF_ERROR(
          WithContext(WriteAll(copy_to_fd, absl::string_view(block, got)), "can't copy the file"));
    }
    at += got;
  }
  return Finish(hash);
}

std::string HashBytes(absl::string_view bytes) {
  SHA256_CTX hash;
  SHA256_Init(&hash);
  SHA256_Update(&hash, bytes.data(), bytes.size());
  return Finish(hash);
}

bool IsContentHash(absl::string_view text) {
  return text.size() == 2 * SHA256_DIGEST_LENGTH && IsBuildId(text);
}

bool IsBuildId(absl::string_view text) {
  return text.size() > 2 && text.size() <= 128 &&
         text.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

}  // namespace wideprof
