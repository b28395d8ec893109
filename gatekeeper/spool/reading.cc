#include "gatekeeper/spool/reading.h"

#include <fcntl.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "gatekeeper/spool/folder.h"

namespace wideprof {
namespace {

absl::StatusOr<Fd> OpenAsListed(const std::string& folder, const SpoolWindow& window) {
  return OpenFile(absl::StrCat(folder, "/", FileNameOf(window)), O_RDONLY | O_NOFOLLOW);
}

}  // namespace

absl::Status SendInPieces(absl::string_view bytes, ByteSink sink) {
  for (size_t at = 0; at < bytes.size(); at += kMaxPieceBytes) {
    RETURN_IF_ERROR(sink(bytes.substr(at, kMaxPieceBytes)));
  }
  return absl::OkStatus();
}

absl::StatusOr<SpoolIndex> ReadSpoolIndex(const std::string& folder) {
  ASSIGN_OR_RETURN(const SpoolFolder locked, SpoolFolder::Lock(folder, SpoolFolder::Use::kRead));
  ASSIGN_OR_RETURN(SpoolScan scan, locked.Scan());
  return std::move(scan.index);
}

absl::StatusOr<Fd> OpenWindow(const std::string& folder, SpoolWindow& window) {
  if (absl::StatusOr<Fd> file = OpenAsListed(folder, window); file.ok()) return file;
  ASSIGN_OR_RETURN(const SpoolFolder locked, SpoolFolder::Lock(folder, SpoolFolder::Use::kRead));
  ASSIGN_OR_RETURN(const SpoolScan scan, locked.Scan());
  ASSIGN_OR_RETURN(window, scan.index.Find(window.cursor));
  return OpenAsListed(folder, window);
}

absl::StatusOr<Dump> ReadWindow(const std::string& folder, SpoolWindow& window) {
  ASSIGN_OR_RETURN(const Fd file, OpenWindow(folder, window));
  ASSIGN_OR_RETURN(const std::string bytes, ReadAll(file.get(), window.bytes));
  return ParseDump(bytes, absl::StrCat("dump ", window.cursor.ToString()));
}

absl::Status SendWindow(const std::string& folder, SpoolWindow window, ByteSink sink) {
  ASSIGN_OR_RETURN(const Fd file, OpenWindow(folder, window));
  const absl::StatusOr<std::string> bytes = ReadAll(file.get(), window.bytes);
  if (!bytes.ok() || bytes->size() != window.bytes) {
    return absl::DataLossError(
        absl::StrCat("dump ", window.cursor.ToString(), " is damaged on the disk. Skip it"));
  }
  return SendInPieces(*bytes, sink);
}

}  // namespace wideprof
