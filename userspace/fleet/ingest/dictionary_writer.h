// Finds and adds the entries of a shard's dictionary. Threads may share it while none adds.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "userspace/fleet/store/dictionary.h"
#include "userspace/fleet/store/mix.h"

namespace wideprof::fleet {

inline constexpr int32_t kAbsent = -1;

struct FrameKey {
  static FrameKey Of(int32_t binary, Binary::Kind kind, const Frame& frame);

  int32_t binary;
  uint64_t offset;
  uint64_t names;  // a hash of those that the host gave

  bool operator==(const FrameKey&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const FrameKey& key) {
    return H::combine(std::move(hash), key.binary, key.offset, key.names);
  }
};

class DictionaryWriter {
 public:
  // An empty dictionary, of a new shard.
  explicit DictionaryWriter(int64_t day);
  static absl::StatusOr<std::unique_ptr<DictionaryWriter>> Load(const Database& database,
                                                                const Snapshot& snapshot,
                                                                const Shard& shard);

  const Dictionary& data() const { return data_; }
  int64_t shard() const { return shard_; }
  int64_t day() const { return day_; }
  // Whether it has just what the store has.
  bool Matches(const Shard& shard) const;

  // Adds the entries that the store lacks to `change`. Discard this if that is not committed.
  absl::Status Save(Change& change);

  // Each adds what it does not find.
  int32_t BinaryOf(const Binary& binary);
  int32_t SourceOf(Source source);
  int32_t RootFrameOf(const std::string& process, StackEnd end);
  int32_t NoStackFrame() { return PseudoFrame(std::string(kNoStack), kStackEndCount); }

  // These two give kAbsent.
  int32_t FindBinary(const Binary& binary) const;
  int32_t FindFrame(const FrameKey& key) const;
  // A new frame must be given to Name before any stack has it.
  std::pair<int32_t, bool> AddFrame(const FrameKey& key);
  void Name(int32_t frame, const Frame& named);
  void SetSymbols(int32_t binary, bool has_symbols, uint64_t version);
  // The frame that stands for `frame` as a stack's leaf.
  int32_t PeerOf(int32_t frame) const { return peers_[frame]; }

  // A stack is known by a hash of its frames and its root's: 64 bits, from a secret start.
  uint64_t empty_path() const { return seed_; }
  static uint64_t KeyOf(uint64_t path, int32_t root_frame) { return Mix(~path, root_frame); }
  void Prefetch(uint64_t key) const { nodes_.prefetch(key); }
  int32_t FindNode(uint64_t key) const;
  int32_t AddNode(uint64_t key, int32_t caller, int32_t frame);
  // The node with the same caller as `node`, and `frame`. It is slower than the above.
  int32_t SiblingOf(int32_t node, int32_t frame);

  // After Name was called for old frames. Save will write all of the dictionary anew.
  void StartNewEdition();

 private:
  struct Identity {
    size_t operator()(uint64_t key) const { return key; }
  };

  DictionaryWriter(int64_t day, int64_t shard, std::string edition);
  void Index();
  int32_t PseudoFrame(const std::string& name, uint64_t offset);
  int32_t FunctionOf(int32_t binary, absl::string_view name);
  int32_t FileOf(const std::string& path);
  void FindPeer(int32_t frame);
  uint32_t RepeatsOf(int32_t node);

  Dictionary data_;
  Dictionary::Sizes saved_{};
  const int64_t day_;
  const int64_t shard_;
  std::string edition_;
  const uint64_t seed_;

  absl::flat_hash_map<std::string, int32_t> binaries_;
  absl::flat_hash_map<std::string, int32_t> first_binary_of_name_;
  std::vector<int32_t> namesakes_;  // of each binary, the first
  absl::flat_hash_map<int32_t, absl::flat_hash_map<std::string, int32_t>> functions_;
  absl::flat_hash_map<std::string, int32_t> files_;
  absl::flat_hash_map<FrameKey, int32_t> frames_;
  absl::flat_hash_map<uint64_t, int32_t, Identity> peer_of_functions_;
  std::vector<int32_t> peers_;
  absl::flat_hash_map<uint64_t, int32_t, Identity> nodes_;
  absl::flat_hash_map<std::string, int32_t> sources_;  // and groups of them

  // The functions on the stack of `marked_node_` have `mark_`.
  std::vector<uint32_t> marks_;
  uint32_t mark_ = 0;
  int32_t marked_node_ = kNoNode;
};

}  // namespace wideprof::fleet
