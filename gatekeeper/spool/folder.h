// The spool on the disk. All that it knows is in the names of files, which a rename changes
// atomically and a scan reads without opening any:
//
//   head_EPOCH_NEXT_BOOT_OFFSET                                 empty; see SpoolHead
//   SEQUENCE_START_DURATION_BYTES_THINNING_EVENTS_STORED.wprof  a window; see SpoolWindow
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gatekeeper/spool/window.h"
#include "userspace/base/file.h"

namespace wideprof {

struct SpoolHead {
  uint64_t epoch = 0;
  // So that it survives the last window.
  uint64_t next_sequence = 1;
  // During this boot, the spool's clock is the time since boot plus the offset.
  uint64_t boot = 0;
  int64_t clock_offset_ms = 0;
  bool operator==(const SpoolHead&) const = default;
};

std::string FileNameOf(const SpoolHead& head);
std::string FileNameOf(const SpoolWindow& window);

struct SpoolScan {
  std::optional<SpoolHead> head;
  SpoolIndex index;
  // Files of ours that a crash left behind.
  std::vector<std::string> leftovers;
};

// Locked for as long as it lives: by one writer, or by any number of readers.
class SpoolFolder {
 public:
  enum class Use { kRead, kWrite };

  // For kWrite, makes it if it is missing.
  static absl::StatusOr<SpoolFolder> Lock(const std::string& path, Use use);

  absl::StatusOr<SpoolScan> Scan() const;
  std::string PathOf(absl::string_view name) const;

  // Rename and Store are durable once they return. A full disk is kResourceExhausted.
  absl::Status Rename(const std::string& from, const std::string& to) const;
  absl::Status Store(const std::string& name, absl::string_view bytes) const;
  absl::Status Remove(const std::string& name) const;
  absl::Status Sync() const;

 private:
  SpoolFolder(std::string path, Fd folder) : path_(std::move(path)), folder_(std::move(folder)) {}

  std::string path_;
  Fd folder_;
};

// Gives `folder` a file that is whole or absent, also after a power loss. One writer at a time.
absl::Status StoreDurably(int folder, const std::string& name, absl::string_view bytes);

uint64_t RandomNumber();

}  // namespace wideprof
