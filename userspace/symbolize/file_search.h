// Finds the files of one binary's build, and no other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/symbolize/debuginfod.h"
#include "userspace/symbolize/indexing_job.h"
#include "userspace/symbolize/loose_files.h"
#include "userspace/symbolize/naming_job.h"

namespace wideprof {

// What all the searches of one run share.
struct SearchContext {
  SearchContext(const SymbolSources& sources, JobRunner& runner)
      : sources(sources), runner(runner), debuginfod(sources, runner) {}

  const SymbolSources& sources;
  JobRunner& runner;
  Debuginfod debuginfod;
  LooseFiles loose_files;
};

class FileSearch {
 public:
  using Paths = std::vector<std::string>;

  // `own_paths` are where the binary may be on this machine.
  FileSearch(SearchContext& context, const Binary& binary, Paths own_paths);

  // Those that can be named without reading any file.
  Paths FirstPlaces() const;

  // The files of this build, the richest first.
  absl::StatusOr<std::vector<FileFacts>> FindBuild();
  absl::StatusOr<std::optional<FileFacts>> FindSupplement(const FileFacts& debug_file);
  // The files that may hold the units.
  absl::StatusOr<Paths> FindSplitUnits(const FileFacts& debug_file,
                                       const std::vector<SplitUnitName>& units);

  // Empty until a file that has them is found, if the dump lacks them.
  const std::vector<CodeSegment>& code() const { return code_; }
  // Why FindBuild found nothing, or less than it might have.
  const SymbolStatus& status() const { return status_; }
  // Everywhere that it looked, and what it saw.
  const Freshness& looked() const { return looked_; }

 private:
  absl::StatusOr<std::vector<FileFacts>> Look(Paths paths, Inspection how = {});
  absl::Status LookForBuild(Paths paths);
  absl::Status AskServers(Debuginfod::Kind kind);
  bool IsOfThisBuild(const FileFacts& facts) const;
  bool HasLines() const;
  Paths PlacesOfBuild(const std::string& build_id) const;
  Paths PlacesOfDebugLink(const FileFacts& linking) const;

  SearchContext& context_;
  const Binary& binary_;
  const Paths own_paths_;
  std::vector<CodeSegment> code_;
  std::optional<FileFacts> exact_;  // the file with the recorded hash
  std::vector<FileFacts> found_;
  SymbolStatus status_ = {Lookup::kNotFound};
  Freshness looked_;
};

}  // namespace wideprof
