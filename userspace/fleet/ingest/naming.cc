#include "userspace/fleet/ingest/naming.h"

#include "userspace/symbolize/store.h"

namespace wideprof::fleet {
namespace {

std::vector<Binary> BinariesOf(const Dictionary& dictionary) {
  std::vector<Binary> binaries;
  binaries.reserve(dictionary.binaries.size());
  for (const StoredBinary& stored : dictionary.binaries) binaries.push_back(stored.binary);
  return binaries;
}

// 0 with no name, 1 with a function, 2 with its file too.
int DetailOf(const Frame& frame) {
  if (frame.locations.empty()) return 0;
  return frame.locations[0].file.empty() ? 1 : 2;
}

}  // namespace

Namer::Namer(const std::string& store, SymbolSources sources, JobRunner& runner)
    : symbols_folder_(store + "/symbols"), sources_(std::move(sources)), runner_(runner) {
  sources_.folders.insert(sources_.folders.begin(), symbols_folder_);
  if (sources_.cache_folder.empty()) sources_.cache_folder = store + "/_cache/symbols";
}

uint64_t Namer::VersionOf(const Binary& binary) const {
  return SymbolStore(symbols_folder_).Version(binary);
}

absl::Status Namer::NameNewFrames(std::vector<Frame> frames, size_t first_new_binary,
                                  DictionaryWriter& dictionary) const {
  Profile profile = {.binaries = BinariesOf(dictionary.data()), .frames = std::move(frames)};
  // Before the search, so that symbols which arrive during it count as new.
  std::vector<uint64_t> versions(profile.binaries.size());
  for (size_t id = first_new_binary; id < versions.size(); ++id) {
    versions[id] = VersionOf(profile.binaries[id]);
  }
  ASSIGN_OR_RETURN(const auto statuses, Symbolize(sources_, runner_, profile));
  for (size_t id = first_new_binary; id < versions.size(); ++id) {
    dictionary.SetSymbols(id, statuses[id].quality != SymbolQuality::kNone, versions[id]);
  }
  int32_t id = dictionary.data().frames.size() - profile.frames.size();
  for (const Frame& frame : profile.frames) dictionary.Name(id++, frame);
  return absl::OkStatus();
}

absl::Status Namer::Rename(DictionaryWriter& dictionary) const {
  const Dictionary& data = dictionary.data();
  std::vector<uint64_t> versions;
  versions.reserve(data.binaries.size());
  for (const StoredBinary& stored : data.binaries) versions.push_back(VersionOf(stored.binary));
  Profile profile = {.binaries = BinariesOf(data)};
  std::vector<int32_t> ids;
  std::vector<int> details;
  for (size_t id = 0; id < data.frames.size(); ++id) {
    const StoredFrame& stored = data.frames[id];
    if (versions[stored.binary] == data.binaries[stored.binary].symbols_version) continue;
    ids.push_back(id);
    Frame& frame = profile.frames.emplace_back(data.FrameAt(id));
    details.push_back(DetailOf(frame));
    if (stored.naming == Naming::kBySymbols) frame.locations.clear();
  }
  ASSIGN_OR_RETURN(const auto statuses, Symbolize(sources_, runner_, profile));
  for (size_t i = 0; i < ids.size(); ++i) {
    if (DetailOf(profile.frames[i]) >= details[i]) dictionary.Name(ids[i], profile.frames[i]);
  }
  for (size_t id = 0; id < versions.size(); ++id) {
    const bool has_symbols =
        data.binaries[id].has_symbols || statuses[id].quality >= SymbolQuality::kFunctions;
    dictionary.SetSymbols(id, has_symbols, versions[id]);
  }
  dictionary.StartNewEdition();
  return absl::OkStatus();
}

}  // namespace wideprof::fleet
