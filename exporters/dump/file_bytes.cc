#include "exporters/dump/file_bytes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/huge_pages.h"

namespace wideprof {

absl::Status ReadUpTo(size_t size, int fd, const std::string& path, std::vector<char>& bytes) {
  size_t have = bytes.size();
  ReserveInHugePages(bytes, size);
  bytes.resize(std::max(have, size));
  while (have < bytes.size()) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, &bytes[have], bytes.size() - have));
    if (got < 0) return ErrnoError(absl::StrCat("can't read ", path));
    if (got == 0) bytes.resize(have);
    have += got;
  }
  return absl::OkStatus();
}

absl::Status ReadRest(int fd, const std::string& path, std::vector<char>& bytes) {
  constexpr size_t kMaxFileBytes = size_t{2} << 30;
  struct stat status{};
  fstat(fd, &status);  // only a hint: a pipe has no size, and a recording may still grow
  for (size_t size = std::max<size_t>(status.st_size, bytes.size()) + 1; size <= kMaxFileBytes;
       size = 2 * size) {
    RETURN_IF_ERROR(ReadUpTo(size, fd, path, bytes));
    if (bytes.size() < size) return absl::OkStatus();
  }
  return absl::OutOfRangeError(absl::StrCat(path, " is too large: a profile can have up to 2 GiB"));
}

}  // namespace wideprof
