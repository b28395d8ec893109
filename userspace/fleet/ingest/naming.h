// Names a dictionary's frames from the symbols that there are now.
#pragma once

#include <vector>

#include "userspace/fleet/ingest/dictionary_writer.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof::fleet {

class Namer {
 public:
  // Adds STORE/symbols to `sources`, and a cache in the store.
  Namer(const std::string& store, SymbolSources sources, JobRunner& runner);

  // Changes when the store gains symbols for `binary`.
  uint64_t VersionOf(const Binary& binary) const;

  // `frames` are the dictionary's latest, as their dumps had them but with its ids of binaries.
  // Binaries from `first_new_binary` on have no earlier frames.
  absl::Status NameNewFrames(std::vector<Frame> frames, size_t first_new_binary,
                             DictionaryWriter& dictionary) const;
  // Names the frames of binaries whose version has changed again, unless that would lose names.
  absl::Status Rename(DictionaryWriter& dictionary) const;

 private:
  const std::string symbols_folder_;
  SymbolSources sources_;
  JobRunner& runner_;
};

}  // namespace wideprof::fleet
