#include "gatekeeper/spool/binaries.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "gatekeeper/spool/packing.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/binary_cache.h"

namespace wideprof {
namespace {

// The same content may have run from several paths, of which some are gone.
constexpr size_t kMaxPaths = 16;

using Digest = std::array<unsigned char, 32>;

// Gives the SHA-256 of all that it has read so far, after each piece.
class PieceReader {
 public:
  PieceReader(const Fd& file, uint64_t size) : file_(file), size_(size) {
    EVP_DigestInit_ex(hash_.get(), EVP_sha256(), nullptr);
  }

  // False at the end, or if the file has shrunk.
  bool Next() {
    piece_.resize(std::min<uint64_t>(kMaxPieceBytes, size_ - at_));
    const ssize_t size = static_cast<ssize_t>(piece_.size());
    if (size == 0 || TEMP_FAILURE_RETRY(pread(file_.get(), piece_.data(), size, at_)) != size) {
      return false;
    }
    at_ += size;
    return EVP_DigestUpdate(hash_.get(), piece_.data(), size) == 1 &&
           EVP_MD_CTX_copy_ex(copy_.get(), hash_.get()) == 1 &&
           EVP_DigestFinal_ex(copy_.get(), digest_.data(), nullptr) == 1;
  }
  const std::string& piece() const { return piece_; }
  const Digest& digest() const { return digest_; }

 private:
  using Hash = std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)>;

  const Fd& file_;
  const uint64_t size_;
  uint64_t at_ = 0;
  std::string piece_;
  Digest digest_{};
  const Hash hash_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
  const Hash copy_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

// A core file is ELF too, and holds a process's memory.
bool IsProgramOrLibrary(absl::string_view start) {
  Elf32_Ehdr header;  // both classes agree as far as the type
  if (start.size() < sizeof header) return false;
  std::memcpy(&header, start.data(), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}

// A file that had the wanted content when it was read.
struct CheckedFile {
  Fd file;
  uint64_t size = 0;
  std::vector<Digest> digests;  // after each piece
};

// Its type is checked before it is opened, since opening a device or a FIFO has effects.
std::optional<CheckedFile> Check(const std::string& path, uint64_t resolve, const Binary& binary) {
  open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = resolve};
  const Fd place(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
  struct stat status{};
  if (fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<uint64_t>(status.st_size) != binary.size || binary.size > kMaxHashedBytes) {
    return std::nullopt;
  }
  CheckedFile checked = {
      OpenFile(PathOfDescriptor(place.get()), O_RDONLY | O_NONBLOCK).value_or(Fd()), binary.size};
  PieceReader reader(checked.file, binary.size);
  while (reader.Next()) {
    if (checked.digests.empty() && !IsProgramOrLibrary(reader.piece())) return std::nullopt;
    checked.digests.push_back(reader.digest());
  }
  const std::string hash(reader.digest().begin(), reader.digest().end());
  if (checked.digests.empty() || absl::BytesToHexString(hash) != binary.sha256) return std::nullopt;
  return checked;
}

absl::Status Send(const CheckedFile& checked, ByteSink sink) {
  PieceReader reader(checked.file, checked.size);
  for (const Digest& digest : checked.digests) {
    if (!reader.Next() || reader.digest() != digest) {
      return absl::DataLossError("the binary changed while it was sent");
    }
    RETURN_IF_ERROR(sink(reader.piece()));
  }
  return absl::OkStatus();
}

}  // namespace

std::string BinaryRequest::Serialize() const { return Pack(folder, cache_folder, sha256, hint); }

absl::StatusOr<BinaryRequest> BinaryRequest::Parse(absl::string_view bytes) {
  BinaryRequest request;
  if (Unpack(bytes, request.folder, request.cache_folder, request.sha256, request.hint)) {
    return request;
  }
  return absl::InternalError("a request for a binary is garbled");
}

absl::Status SendBinary(const BinaryRequest& request, ByteSink sink) {
  if (!IsContentHash(request.sha256)) {
    return absl::InvalidArgumentError("a binary's hash is 64 hexadecimal digits, in lower case");
  }
  ASSIGN_OR_RETURN(SpoolIndex index, ReadSpoolIndex(request.folder));
  if (const auto hinted = index.Find(request.hint); hinted.ok()) index.windows.push_back(*hinted);
  const std::string copy = BinaryCache(request.cache_folder).PathOf(request.sha256);
  absl::flat_hash_set<std::string> paths;
  for (auto window = index.windows.rbegin();
       window != index.windows.rend() && paths.size() < kMaxPaths; ++window) {
    const absl::StatusOr<Dump> dump = ReadWindow(request.folder, *window);
    if (!dump.ok()) continue;
    for (const Binary& binary : dump->profile.binaries) {
      if (binary.kind != Binary::Kind::kFile || binary.sha256 != request.sha256 ||
          paths.size() == kMaxPaths || !paths.insert(binary.path).second) {
        continue;
      }
      std::optional<CheckedFile> checked;
      if (paths.size() == 1) checked = Check(copy, 0, binary);
      // The kernel's paths have no symbolic links, so any that is there now was put there since.
      if (!checked) checked = Check(binary.path, RESOLVE_NO_SYMLINKS, binary);
      if (checked) return Send(*checked, sink);
    }
  }
  return absl::NotFoundError(
      paths.empty()
          ? absl::StrCat("no dump in the spool refers to ", request.sha256)
          : absl::StrCat("no ELF file with hash ", request.sha256, " is left on this machine"));
}

}  // namespace wideprof
