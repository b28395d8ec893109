#include "userspace/fleet/query/dictionaries.h"

#include <algorithm>

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 30;

size_t BytesOf(const Shard& shard, bool stacks) {
  const size_t sources = shard.RowsOf(Table::kSources) * 2 * sizeof(Source);
  if (!stacks) return sources;
  return sources + shard.RowsOf(Table::kNodes) * sizeof(StoredNode) +
         shard.RowsOf(Table::kFrames) * sizeof(StoredFrame) +
         shard.RowsOf(Table::kLocations) * sizeof(StoredLocation) +
         shard.RowsOf(Table::kFunctions) * 3 * sizeof(StoredFunction);
}

}  // namespace

absl::StatusOr<const Database*> Dictionaries::database() {
  std::call_once(opened_, [&] { database_ = Database::Open(); });
  RETURN_IF_ERROR(database_.status());
  return database_->get();
}

std::shared_ptr<Dictionaries::Entry> Dictionaries::Use(const Key& key, size_t bytes) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Entry>& entry = entries_[key];
  if (entry == nullptr) entry = std::make_shared<Entry>();
  entry->last_use = ++uses_;
  entry->bytes = bytes;
  size_t total = 0;
  for (const auto& [other_key, other] : entries_) total += other->bytes;
  while (total > kMaxBytes && entries_.size() > 1) {
    const auto oldest = std::ranges::min_element(
        entries_, {}, [](const auto& pair) { return pair.second->last_use; });
    total -= oldest->second->bytes;
    entries_.erase(oldest);
  }
  return entry;
}

absl::StatusOr<std::shared_ptr<const Dictionary>> Dictionaries::Get(const Snapshot& snapshot,
                                                                    const Shard& shard,
                                                                    bool stacks) {
  ASSIGN_OR_RETURN(const Database* database, this->database());
  const auto tables = absl::MakeSpan(kDictionaryTables).last(stacks ? kDictionaryTables.size() : 1);
  const std::shared_ptr<Entry> entry =
      Use({shard.id, stacks, shard.edition}, BytesOf(shard, stacks));
  const std::lock_guard lock(entry->loading);
  const auto is_loaded = [&](Table table) {
    return static_cast<int64_t>(entry->dictionary->sizes()[static_cast<size_t>(table)]) >=
           shard.RowsOf(table);
  };
  if (entry->dictionary != nullptr && std::ranges::all_of(tables, is_loaded))
    return entry->dictionary;
  // A copy, since other queries may be reading it.
  auto grown = entry->dictionary == nullptr ? std::make_shared<Dictionary>()
                                            : std::make_shared<Dictionary>(*entry->dictionary);
  RETURN_IF_ERROR(grown->Load(*database, snapshot, shard, tables));
  return entry->dictionary = std::move(grown);
}

}  // namespace wideprof::fleet
