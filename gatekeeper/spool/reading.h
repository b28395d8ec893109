// Reads the spool's folder while its writer works on it. These wait for the disk: call them in a
// job.
#pragma once

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "exporters/dump/reader.h"
#include "gatekeeper/spool/window.h"
#include "userspace/base/file.h"

namespace wideprof {

// Takes a stream in pieces of at most kMaxPieceBytes. Its failure ends the stream.
using ByteSink = absl::FunctionRef<absl::Status(absl::string_view)>;
inline constexpr size_t kMaxPieceBytes = 256 << 10;

absl::Status SendInPieces(absl::string_view bytes, ByteSink sink);

absl::StatusOr<SpoolIndex> ReadSpoolIndex(const std::string& folder);

// Finds it also if it has been thinned since it was listed, and then updates `window`. Fails with
// kNotFound if it is gone.
absl::StatusOr<Fd> OpenWindow(const std::string& folder, SpoolWindow& window);
absl::StatusOr<Dump> ReadWindow(const std::string& folder, SpoolWindow& window);
absl::Status SendWindow(const std::string& folder, SpoolWindow window, ByteSink sink);

}  // namespace wideprof
