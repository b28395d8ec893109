#include "exporters/any/reader.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "exporters/dump/file_bytes.h"
#include "exporters/dump/format.h"
#include "exporters/encoding/gzip.h"
#include "exporters/folded/reader.h"
#include "exporters/pprof/reader.h"
#include "userspace/base/file.h"

namespace wideprof {
namespace {

constexpr size_t kStartBytes = 64 << 10;
// Profiles pack 3 to 60 times, and a bomb a thousand.
constexpr size_t kBaseUnpackedBytes = 64 << 20;
constexpr size_t kUnpackedPerByte = 128;
constexpr size_t kMaxUnpackedBytes = 1 << 30;

enum class Kind { kDump, kGzip, kFolded, kPprof };

// The dump's reader explains an empty file and perf.data.
absl::StatusOr<Kind> KindOf(absl::string_view start, absl::string_view name) {
  start = start.substr(0, kStartBytes);
  if (absl::StartsWith(dump::kSignature, start.substr(0, dump::kSignature.size())) ||
      absl::StartsWith(start, "PERFILE2")) {
    return Kind::kDump;
  }
  if (IsGzip(start)) return Kind::kGzip;
  if (MayBeFolded(start, /*is_whole=*/start.size() < kStartBytes)) return Kind::kFolded;
  if (absl::StartsWith(start, "\xff\xfe") || absl::StartsWith(start, "\xfe\xff")) {
    return absl::DataLossError(absl::StrCat(name, " is UTF-16 text: save it as UTF-8"));
  }
  if (MayBePprof(start)) return Kind::kPprof;
  return absl::DataLossError(
      absl::StrCat(name, " is not a wideprof dump, a pprof file or folded stacks"));
}

absl::StatusOr<Dump> ParseUnpacked(absl::string_view bytes, absl::string_view name) {
  ASSIGN_OR_RETURN(const Kind kind, KindOf(bytes, name));
  if (kind == Kind::kDump) return ParseDump(bytes, name);
  if (kind == Kind::kGzip) return absl::DataLossError(absl::StrCat(name, " is gzipped twice"));
  Dump dump = {.whole = true};
  ASSIGN_OR_RETURN(dump.profile,
                   kind == Kind::kFolded ? ParseFolded(bytes, name) : ParsePprof(bytes, name));
  dump.profile.header.target = kind == Kind::kFolded ? "folded stacks" : "a pprof file";
  return dump;
}

absl::Status NoMemoryFor(absl::string_view name) {
  return absl::UnavailableError(absl::StrCat("there is not enough memory to read ", name));
}

}  // namespace

absl::StatusOr<Dump> ParseAnyProfile(absl::string_view bytes, absl::string_view name,
                                     size_t max_unpacked_bytes) try {
  absl::StatusOr<std::string> unpacked;
  if (IsGzip(bytes)) {
    unpacked = Gunzip(bytes, std::min({max_unpacked_bytes, kMaxUnpackedBytes,
                                       kBaseUnpackedBytes + kUnpackedPerByte * bytes.size()}));
    if (const absl::Status& status = unpacked.status(); !status.ok()) {
      return absl::Status(status.code(), absl::StrCat(name, " ", status.message()));
    }
  }
  ASSIGN_OR_RETURN(Dump dump, ParseUnpacked(unpacked.ok() ? *unpacked : bytes, name));
  dump.file_bytes = bytes.size();
  return dump;
} catch (const std::bad_alloc&) {
  return NoMemoryFor(name);
}

absl::StatusOr<Dump> ReadAnyProfile(const std::string& path) try {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY));
  // The start first, so that a huge or endless foreign file is refused at once.
  std::vector<char> bytes;
  RETURN_IF_ERROR(ReadUpTo(kStartBytes, file.get(), path, bytes));
  RETURN_IF_ERROR(KindOf({bytes.data(), bytes.size()}, path).status());
  RETURN_IF_ERROR(ReadRest(file.get(), path, bytes));
  return ParseAnyProfile({bytes.data(), bytes.size()}, path);
} catch (const std::bad_alloc&) {
  return NoMemoryFor(path);
}

}  // namespace wideprof
