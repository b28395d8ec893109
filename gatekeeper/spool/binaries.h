// Gives collectors the binaries that dumps refer to, and no other file.
#pragma once

#include <string>

#include "gatekeeper/spool/reading.h"

namespace wideprof {

struct BinaryRequest {
  std::string folder;        // Spool::folder
  std::string cache_folder;  // the BinaryCache's
  std::string sha256;
  SpoolCursor hint;  // a window to look in first; then the newest are

  // For a job of this same program.
  std::string Serialize() const;
  static absl::StatusOr<BinaryRequest> Parse(absl::string_view bytes);
};

// Sends the ELF program or library with this hash, if a window refers to it. Fails before the first
// byte with kNotFound if none does, or no such file is left. Every piece is checked against the
// hash before it is sent, so a file that changes meanwhile ends the stream with kDataLoss.
// A path may lead to a filesystem that hangs: call it in a job.
absl::Status SendBinary(const BinaryRequest& request, ByteSink sink);

}  // namespace wideprof
