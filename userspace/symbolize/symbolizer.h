// Names a profile's frames from the ELF symbol tables of its binaries.
#pragma once

#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/profile/profile.h"
#include "userspace/symbolize/naming_job.h"

namespace wideprof {

// Where binaries are looked for, after their recorded paths.
struct SymbolSources {
  std::string binary_cache_folder;
  // Searched with their subfolders, whatever the files are called. Each may also have a .build-id.
  std::vector<std::string> folders;
  std::string system_debug_folder = "/usr/lib/debug";
};

// Fills in the unnamed frames of files, from files whose SHA-256 is the recorded one. Each binary
// is read in a job of its own, several at once. Returns what became of each of `profile.binaries`.
absl::StatusOr<std::vector<Lookup>> Symbolize(const SymbolSources& sources, JobRunner& runner,
                                              Profile& profile);

// A line for each reason that samples have no function name, with the binaries, their shares and
// the cure.
std::vector<std::string> DescribeMissingSymbols(const Profile& profile,
                                                const std::vector<Lookup>& lookups);

}  // namespace wideprof
