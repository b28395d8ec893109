#include "userspace/fleet/ingest/known_dumps.h"

namespace wideprof::fleet {

absl::Status KnownDumps::Read(const Database& database, const Snapshot& snapshot, int64_t hour,
                              absl::flat_hash_set<std::string>& read) {
  StoreFiles files = snapshot.FilesOf(Table::kDumps);
  std::erase_if(files, [&](const StoreFile* file) {
    return file->hour != hour || !read.insert(file->name).second;
  });
  if (files.empty()) return absl::OkStatus();
  return database.Run("SELECT recording, id, host_id FROM " + snapshot.Sql(files),
                      [&](const Chunk& chunk) {
                        for (size_t row = 0; row < chunk.size(); ++row) {
                          copies_of_recording_[chunk.Text(0, row)].push_back(
                              {std::string(chunk.Text(1, row)), !chunk.Text(2, row).empty()});
                        }
                      });
}

void KnownDumps::Add(const DumpFacts& dump) {
  copies_of_recording_[dump.recording].push_back({dump.id, !dump.delivery.host_id.empty()});
}

std::optional<std::string> KnownDumps::Find(const DumpFacts& dump) const {
  const auto copies = copies_of_recording_.find(dump.recording);
  if (copies == copies_of_recording_.end()) return std::nullopt;
  std::optional<std::string> other;
  for (const Copy& copy : copies->second) {
    if (copy.id == dump.id) return copy.id;
    if (!copy.has_host_id || dump.delivery.host_id.empty()) other = copy.id;
  }
  return other;
}

}  // namespace wideprof::fleet
