// Turns a profile's offsets into functions, inlined calls, files and lines.
#pragma once

#include <string>
#include <vector>

#include "userspace/base/job.h"
#include "userspace/profile/profile.h"
#include "userspace/symbolize/sources.h"

namespace wideprof {

// Names the frames of files, and gives the kernel's their lines, wherever they lack a source file.
// Only files of the recorded build are used. Binaries are read in confined jobs, several at once,
// and a bad one costs only its own names. Returns what became of each of `profile.binaries`.
absl::StatusOr<std::vector<SymbolStatus>> Symbolize(const SymbolSources& sources, JobRunner& runner,
                                                    Profile& profile);

// A line for each reason that samples lack names, with the binaries, their shares and the cure.
std::vector<std::string> DescribeMissingSymbols(const Profile& profile,
                                                const std::vector<SymbolStatus>& statuses);

}  // namespace wideprof
