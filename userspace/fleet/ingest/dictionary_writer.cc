#include "userspace/fleet/ingest/dictionary_writer.h"

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/base/byte_writer.h"
#include "userspace/base/durable.h"
#include "userspace/base/parallel.h"
#include "userspace/base/text.h"
#include "userspace/fleet/store/try_in_parallel.h"

namespace wideprof::fleet {
namespace {

uint64_t RandomBits() { return std::stoull(UniqueName(), nullptr, 16); }

std::string BinaryKey(const Binary& binary) {
  return ValidUtf8(absl::StrCat(static_cast<int>(binary.kind), binary.sha256, " ", binary.build_id,
                                " ", binary.sha256.empty() ? binary.path : BaseName(binary.path)));
}

// The keys of a source, its hourly group and its daily group.
std::array<std::string, 3> SourceKeys(const Source& source) {
  std::string daily;
  for (const Dimension dimension : kDailyDimensions) AppendText(daily, source.values[dimension]);
  std::string hourly = daily;
  AppendUnsigned(hourly, source.labels.size());
  for (const auto& [key, value] : source.labels) {
    AppendText(hourly, key);
    AppendText(hourly, value);
  }
  std::string own = hourly;
  for (const std::string& value : source.values) AppendText(own, value);
  return {own, hourly, daily};
}

int32_t Find(const auto& ids, const auto& key) {
  const auto found = ids.find(key);
  return found == ids.end() ? kAbsent : found->second;
}

}  // namespace

FrameKey FrameKey::Of(int32_t binary, Binary::Kind kind, const Frame& frame) {
  if (frame.locations.empty()) return {binary, frame.offset, 0};
  // The kernel's frames may gain lines and inlined calls later.
  uint64_t names = absl::HashOf(frame.locations.back().function);
  if (kind != Binary::Kind::kKernel) {
    for (const SourceLocation& at : frame.locations) {
      names = absl::HashOf(names, at.function, at.file, at.line);
    }
  }
  return {binary, frame.offset, names};
}

DictionaryWriter::DictionaryWriter(int64_t day, int64_t shard, std::string edition)
    : day_(day), shard_(shard), edition_(std::move(edition)), seed_(RandomBits()) {}

DictionaryWriter::DictionaryWriter(int64_t day)
    : DictionaryWriter(day, RandomBits() >> 1, UniqueName()) {
  BinaryOf({.kind = Binary::Kind::kRuntime});
  FileOf("");
}

absl::StatusOr<std::unique_ptr<DictionaryWriter>> DictionaryWriter::Load(const Database& database,
                                                                         const Snapshot& snapshot,
                                                                         const Shard& shard) {
  std::unique_ptr<DictionaryWriter> writer(
      new DictionaryWriter(shard.day, shard.id, shard.edition));
  RETURN_IF_ERROR(writer->data_.Load(database, snapshot, shard));
  writer->saved_ = writer->data_.sizes();
  writer->Index();
  return writer;
}

void DictionaryWriter::Index() {
  const auto index_names = [&] {
    for (const StoredBinary& stored : std::exchange(data_.binaries, {})) {
      SetSymbols(BinaryOf(stored.binary), stored.has_symbols, stored.symbols_version);
    }
    for (int32_t id = 0; const StoredFunction& function : data_.functions) {
      functions_[function.binary].emplace(function.name, id++);
    }
    for (int32_t id = 0; const std::string& file : data_.files) files_.emplace(file, id++);
    for (int32_t id = 0; const Source& source : data_.sources) {
      for (std::string& key : SourceKeys(source)) sources_.try_emplace(std::move(key), id);
      ++id;
    }
    frames_.reserve(data_.frames.size());
    peers_.resize(data_.frames.size());
    for (int32_t id = 0; const StoredFrame& frame : data_.frames) {
      const Binary::Kind kind = data_.binaries[frame.binary].binary.kind;
      frames_.emplace(frame.naming == Naming::kByHost
                          ? FrameKey::Of(frame.binary, kind, data_.FrameAt(id))
                          : FrameKey{frame.binary, frame.offset, 0},
                      id);
      FindPeer(id++);
    }
  };
  const auto index_nodes = [&] {
    std::vector<uint64_t> paths(data_.nodes.size());
    std::vector<int32_t> root_frames(data_.nodes.size());
    for (size_t id = 0; id < paths.size(); ++id) {
      const auto [caller, frame, repeats] = data_.nodes[id];
      paths[id] = caller == kNoNode ? seed_ : Mix(paths[caller], frame);
      root_frames[id] = caller == kNoNode ? frame : root_frames[caller];
    }
    nodes_.reserve(paths.size());
    constexpr size_t kAhead = 8;
    for (size_t id = 0; id < paths.size(); ++id) {
      if (id + kAhead < paths.size()) Prefetch(KeyOf(paths[id + kAhead], root_frames[id + kAhead]));
      nodes_.emplace(KeyOf(paths[id], root_frames[id]), id);
    }
  };
  ParallelFor(2,
              [&](size_t half, size_t /*worker*/) { half == 0 ? index_nodes() : index_names(); });
}

bool DictionaryWriter::Matches(const Shard& shard) const {
  Dictionary::Sizes sizes;
  for (const Table table : kDictionaryTables)
    sizes[static_cast<size_t>(table)] = shard.RowsOf(table);
  return shard.id == shard_ && shard.edition == edition_ && sizes == data_.sizes();
}

absl::Status DictionaryWriter::Save(Change& change) {
  const Dictionary::Sizes saved = std::exchange(saved_, data_.sizes());
  return TryInParallel(kDictionaryTables.size(), [&](size_t i) {
    return data_.Write(kDictionaryTables[i], saved[i],
                       {.shard = shard_, .hour = day_ * 24, .owner = edition_}, change);
  });
}

int32_t DictionaryWriter::FindBinary(const Binary& binary) const {
  return Find(binaries_, BinaryKey(binary));
}

int32_t DictionaryWriter::BinaryOf(const Binary& binary) {
  const auto [entry, added] = binaries_.try_emplace(BinaryKey(binary), data_.binaries.size());
  if (!added) return entry->second;
  Binary& stored = data_.binaries.emplace_back(StoredBinary{binary}).binary;
  stored.path = ValidUtf8(stored.path);
  namesakes_.push_back(
      first_binary_of_name_.try_emplace(BaseName(stored.path), entry->second).first->second);
  return entry->second;
}

void DictionaryWriter::SetSymbols(int32_t binary, bool has_symbols, uint64_t version) {
  data_.binaries[binary].has_symbols = has_symbols;
  data_.binaries[binary].symbols_version = version;
}

int32_t DictionaryWriter::SourceOf(Source source) {
  auto [own, hourly, daily] = SourceKeys(source);
  const auto [entry, added] = sources_.try_emplace(std::move(own), data_.sources.size());
  const int32_t id = entry->second;
  if (!added) return id;
  source.hourly_group = sources_.try_emplace(std::move(hourly), id).first->second;
  source.daily_group = sources_.try_emplace(std::move(daily), id).first->second;
  data_.sources.push_back(std::move(source));
  return id;
}

int32_t DictionaryWriter::RootFrameOf(const std::string& process, StackEnd end) {
  return PseudoFrame(ValidUtf8(process), static_cast<uint64_t>(end));
}

int32_t DictionaryWriter::PseudoFrame(const std::string& name, uint64_t offset) {
  const Frame frame = {.offset = offset, .locations = {{name}}};
  const auto [id, added] = AddFrame(FrameKey::Of(kNoBinary, Binary::Kind::kRuntime, frame));
  if (added) Name(id, frame);
  return id;
}

int32_t DictionaryWriter::FindFrame(const FrameKey& key) const { return Find(frames_, key); }

std::pair<int32_t, bool> DictionaryWriter::AddFrame(const FrameKey& key) {
  const auto [entry, added] = frames_.try_emplace(key, data_.frames.size());
  if (added) {
    data_.frames.push_back({.binary = key.binary,
                            .naming = key.names != 0 ? Naming::kByHost : Naming::kNone,
                            .offset = key.offset});
    peers_.push_back(entry->second);
  }
  return {entry->second, added};
}

int32_t DictionaryWriter::FunctionOf(int32_t binary, absl::string_view name) {
  absl::flat_hash_map<std::string, int32_t>& ids = functions_[namesakes_[binary]];
  if (const int32_t id = Find(ids, name); id != kAbsent) return id;
  const auto [entry, added] = ids.try_emplace(ValidUtf8(name), data_.functions.size());
  if (added) data_.functions.push_back({namesakes_[binary], entry->first});
  return entry->second;
}

int32_t DictionaryWriter::FileOf(const std::string& path) {
  if (const int32_t id = Find(files_, path); id != kAbsent) return id;
  const auto [entry, added] = files_.try_emplace(ValidUtf8(path), data_.files.size());
  if (added) data_.files.push_back(entry->first);
  return entry->second;
}

void DictionaryWriter::Name(int32_t id, const Frame& named) {
  StoredFrame& frame = data_.frames[id];
  frame.first_location = data_.locations.size();
  const size_t count = std::min(named.locations.size(), kMaxLocationsPerFrame);
  for (size_t i = 0; i < count; ++i) {
    const SourceLocation& at = i + 1 < count ? named.locations[i] : named.locations.back();
    data_.locations.push_back({FunctionOf(frame.binary, at.function), FileOf(at.file.str()),
                               static_cast<int32_t>(at.line & INT32_MAX)});
  }
  if (count == 0) {
    const Binary& binary = data_.binaries[frame.binary].binary;
    data_.locations.push_back(
        {FunctionOf(frame.binary, UnnamedLabel(binary, named.function_offset))});
  }
  frame.locations = data_.locations.size() - frame.first_location;
  if (frame.naming != Naming::kByHost)
    frame.naming = count == 0 ? Naming::kNone : Naming::kBySymbols;
  FindPeer(id);
}

void DictionaryWriter::FindPeer(int32_t frame) {
  uint64_t functions = Mix(seed_, data_.frames[frame].binary);
  for (const StoredLocation& at : data_.LocationsOf(frame)) functions = Mix(functions, at.function);
  peers_[frame] = peer_of_functions_.try_emplace(functions, frame).first->second;
}

int32_t DictionaryWriter::FindNode(uint64_t key) const { return Find(nodes_, key); }

int32_t DictionaryWriter::AddNode(uint64_t key, int32_t caller, int32_t frame) {
  const auto [entry, added] = nodes_.try_emplace(key, data_.nodes.size());
  if (added) {
    data_.nodes.push_back({caller, frame});
    data_.nodes.back().repeats = RepeatsOf(entry->second);
  }
  return entry->second;
}

int32_t DictionaryWriter::SiblingOf(int32_t node, int32_t frame) {
  const int32_t caller = data_.nodes[node].caller;
  absl::InlinedVector<int32_t, 64> frames = {frame};
  for (int32_t at = caller; at != kNoNode; at = data_.nodes[at].caller) {
    frames.push_back(data_.nodes[at].frame);
  }
  uint64_t path = seed_;
  for (size_t i = frames.size() - 1; i-- > 0;) path = Mix(path, frames[i]);
  return AddNode(KeyOf(path, frames.back()), caller, frame);
}

uint32_t DictionaryWriter::RepeatsOf(int32_t node) {
  marks_.resize(data_.functions.size());
  const int32_t caller = data_.nodes[node].caller;
  // New nodes come in chains, so one walk to the root serves several.
  if (caller == kNoNode || caller != marked_node_) {
    ++mark_;
    for (int32_t at = caller; at != kNoNode; at = data_.nodes[at].caller) {
      for (const StoredLocation& location : data_.LocationsOf(data_.nodes[at].frame)) {
        marks_[location.function] = mark_;
      }
    }
  }
  marked_node_ = node;
  uint32_t repeats = 0;
  const absl::Span<const StoredLocation> locations = data_.LocationsOf(data_.nodes[node].frame);
  for (size_t i = locations.size(); i-- > 0;) {
    if (std::exchange(marks_[locations[i].function], mark_) == mark_) repeats |= 1U << i;
  }
  return repeats;
}

void DictionaryWriter::StartNewEdition() {
  std::vector<StoredLocation> used;
  for (int32_t id = 0; StoredFrame & frame : data_.frames) {
    const absl::Span<const StoredLocation> own = data_.LocationsOf(id++);
    frame.first_location = used.size();
    used.insert(used.end(), own.begin(), own.end());
  }
  data_.locations = std::move(used);
  peer_of_functions_.clear();
  for (size_t id = 0; id < data_.frames.size(); ++id) FindPeer(id);
  marked_node_ = kNoNode;
  for (size_t id = 0; id < data_.nodes.size(); ++id) data_.nodes[id].repeats = RepeatsOf(id);
  edition_ = UniqueName();
  saved_ = {};
}

}  // namespace wideprof::fleet
