// The flags and the steps that all the commands that read dumps share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/analysis/ratios.h"
#include "userspace/cli/command.h"
#include "userspace/profile/profile.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof {

struct LoadedProfile {
  Profile profile;  // merged, with only the samples that the flags choose
  Event event;      // the chosen one; it has no name if all are kept
  size_t file_count = 0;
  uint64_t file_bytes = 0;
  uint32_t format_version = 0;    // the highest
  bool whole = true;              // all of them are
  bool has_foreign_file = false;  // a pprof or folded one
  // The events that make ratios in every dump, and their samples that the flags choose, but for -e.
  std::vector<EventPair> pairs;
  std::vector<Sample> paired_samples;
  std::vector<std::string> notices;  // those printed of its recording and its symbols
};

class ProfileInput {
 public:
  // The files, the filters and --symbols, followed by a command's `own`.
  std::vector<Flag> FlagsAnd(std::vector<Flag> own);

  // For a command whose last argument is no file. Empty if there is none.
  std::string TakeLastArgument();

  std::vector<std::string> Paths() const;
  SymbolSources Sources() const;

  // Keeps every event unless -e names one, and leaves frames unnamed. Prints notices.
  absl::StatusOr<LoadedProfile> Load() const;
  // Keeps one event, by default the first, and names the frames. Prints notices.
  absl::StatusOr<LoadedProfile> LoadWithNames() const;
  // Keeps every event unless -e names one, and names the frames. Prints notices.
  absl::StatusOr<LoadedProfile> LoadAllEventsWithNames() const;
  // The same for each file by itself.
  absl::StatusOr<std::vector<LoadedProfile>> LoadEachWithNames() const;

 private:
  absl::StatusOr<LoadedProfile> Load(const std::vector<std::string>& paths, bool one_event) const;
  absl::StatusOr<LoadedProfile> LoadWithNames(const std::vector<std::string>& paths, bool one_event,
                                              JobRunner& runner) const;

  std::vector<std::string> files_;
  std::vector<std::string> inputs_;
  std::string event_;
  std::vector<std::string> pids_;
  std::vector<std::string> processes_;
  std::string from_;
  std::string to_;
  std::vector<std::string> symbol_folders_;
  bool no_inline_ = false;
};

// Keeps only the samples of the event of that name, or of the first with a notice if it is empty.
absl::Status KeepOneEvent(absl::string_view name, LoadedProfile& loaded);

// Symbolizes, and returns notices of what stays unnamed and the cure.
absl::StatusOr<std::vector<std::string>> NameFramesWithProgress(const SymbolSources& sources,
                                                                JobRunner& runner,
                                                                Profile& profile);

// For the values of --symbols.
SymbolSources SymbolSourcesWith(const std::vector<std::string>& symbol_folders);

}  // namespace wideprof
