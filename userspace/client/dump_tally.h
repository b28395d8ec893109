// Follows a dump as its bytes arrive, and keeps only what a progress line needs, so that its memory
// does not grow with the recording.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "userspace/base/status.h"
#include "userspace/profile/profile.h"

struct ZSTD_DCtx_s;

namespace wideprof::client {

// Of a recording so far.
struct Tally {
  std::optional<ProfileHeader> header;
  Totals totals;
  uint64_t samples = 0;
  uint64_t complete_samples = 0;
  bool is_whole = false;
  uint64_t content_bytes = 0;  // once decompressed
};

class DumpTally {
 public:
  // `on_binary` may be empty. A binary may come again, once its hash is known.
  explicit DumpTally(std::function<void(const Binary&)> on_binary = nullptr);

  // The pieces may be of any size.
  absl::Status Add(absl::string_view bytes);
  // Of the chunks that are complete.
  const Tally& tally() const { return tally_; }

 private:
  void AddChunk();

  std::function<void(const Binary&)> on_binary_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::string chunk_;
  Tally tally_;
};

}  // namespace wideprof::client
