// A folder of binaries, debug files and sources, filed so that each is found without a search.
// Any number of processes may read and add at once. A file appears whole or not at all.
//
//   SymbolStore store("/srv/symbols");
//   ASSIGN_OR_RETURN(std::vector<AddedFile> added, store.Add(runner, {"app-dbgsym.deb",
//   "build/"}));
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/profile/profile.h"
#include "userspace/symbol_index/format.h"

namespace wideprof {

struct AddedFile {
  enum class Outcome : uint8_t {
    kAdded,
    kReplaced,  // a poorer file of its build
    kPresent,   // the store has it, or a better one
    kRefused,
  };
  std::string name;  // its path, or "PACKAGE: PATH"
  Outcome outcome = Outcome::kRefused;
  std::string reason;  // why it was refused
  std::string build_id;
  std::string sha256;
  SymbolQuality quality = SymbolQuality::kNone;
  bool is_part = false;  // a .dwo, .dwp or dwz file
  size_t source_files = 0;
};

struct AddOptions {
  // The source files that the added debug info names are copied from these, and from nowhere else.
  std::vector<std::string> source_trees;
  // For a binary from a profiled host, whose build ID anyone there could have chosen: it names only
  // the frames of its own hash.
  bool is_untrusted = false;
};

class SymbolStore {
 public:
  explicit SymbolStore(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }

  // Takes ELF files, .deb and .rpm packages, and folders of them, and makes the store if need be.
  // Other files are refused if they are named, and passed over in a folder. It fails only if the
  // store can't be written.
  absl::StatusOr<std::vector<AddedFile>> Add(JobRunner& runner,
                                             const std::vector<std::string>& paths,
                                             const AddOptions& options = {}) const;

  bool HasBinary(absl::string_view sha256) const;

  // Paths within the store, whatever the arguments are.
  std::optional<std::string> ExecutablePath(absl::string_view build_id) const;
  std::optional<std::string> DebugFilePath(absl::string_view build_id) const;
  // `build` is a build ID, or the SHA-256 of a binary that has none.
  std::optional<std::string> SourcePath(absl::string_view build, absl::string_view file) const;

  // Changes when the store gains something that may name more of `binary`. It costs a few stats.
  uint64_t Version(const Binary& binary) const;

 private:
  const std::string folder_;
};

}  // namespace wideprof
