#include "userspace/symbolize/index_cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tuple>

#include "absl/strings/str_cat.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/wire.h"

namespace wideprof {
namespace {

constexpr uint64_t kCacheBytes = uint64_t{4} << 30;
constexpr size_t kMaxRecordBytes = 64 << 20;

}  // namespace

absl::StatusOr<Fd> NewFileInMemory() {
  Fd file(memfd_create("index", MFD_CLOEXEC));
  if (!file.valid()) return ErrnoError("can't make a symbol index");
  return file;
}

// All that the dump says of the binary is in the key, so one that lies spoils no other's index.
IndexCache::IndexCache(const std::string& folder, const Binary& binary)
    : files_(folder, kCacheBytes),
      key_(HashBytes(absl::StrCat(index_format::kIndexVersion, " ", static_cast<int>(binary.kind),
                                  " ", binary.sha256, " ", binary.build_id, " ", binary.size, " ",
                                  wire::Encode(binary.code)))) {}

std::optional<IndexFile> IndexCache::Open() const {
  Fd file(open(files_.PathOf(key_).c_str(), O_RDONLY | O_CLOEXEC));
  uint64_t size = 0;
  const off_t size_at = lseek(file.get(), -off_t{sizeof size}, SEEK_END);
  if (size_at < 0 || read(file.get(), &size, sizeof size) != sizeof size ||
      size > kMaxRecordBytes) {
    return std::nullopt;
  }
  const off_t record_at = lseek(file.get(), size_at - size, SEEK_SET);
  auto index = wire::Decode<IndexFile>(ReadAll(file.get(), 2 * kMaxRecordBytes).value_or(""));
  if (record_at <= 0 || index.bytes != static_cast<uint64_t>(record_at)) return std::nullopt;
  futimens(file.get(), nullptr);  // the least recently used go first
  index.file = std::move(file);
  return index;
}

absl::StatusOr<Fd> IndexCache::NewFile() const {
  absl::StatusOr<Fd> file = files_.NewFile();
  return file.ok() ? std::move(file) : NewFileInMemory();
}

void IndexCache::Keep(const IndexFile& index) const {
  std::string record = wire::Encode(index);
  const uint64_t size = record.size();
  record.append(reinterpret_cast<const char*>(&size), sizeof size);
  if (WriteAll(index.file.get(), record).ok()) std::ignore = files_.Keep(index.file, key_);
}

void IndexCache::KeepAgain(const IndexFile& index) const {
  absl::StatusOr<Fd> copy = files_.NewFile();
  if (!copy.ok()) return;
  for (off_t at = 0; static_cast<uint64_t>(at) < index.bytes;) {
    if (sendfile(copy->get(), index.file.get(), &at, index.bytes - at) <= 0) return;
  }
  Keep({*std::move(copy), index.bytes, index.status, index.looked, index.inputs});
}

}  // namespace wideprof
