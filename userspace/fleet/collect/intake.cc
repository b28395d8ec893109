#include "userspace/fleet/collect/intake.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "absl/strings/match.h"
#include "exporters/dump/format.h"
#include "userspace/base/durable.h"
#include "userspace/base/units.h"
#include "userspace/elf/content_hash.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxBinariesOfADump = 4096;
constexpr uint64_t kMaxExpansion = 16;  // of the largest dump that is allowed
constexpr size_t kPieceBytes = 1024;    // which can expand to 32 MiB

std::string IncomingFolder(const std::string& store) { return store + "/incoming"; }

absl::StatusOr<Fd> LockOutOtherCollectors(const std::string& store) {
  RETURN_IF_ERROR(MakeFolders(IncomingFolder(store)));
  // One that was just killed takes a moment to end.
  for (int tries = 0; tries < 50; ++tries) {
    ASSIGN_OR_RETURN(Fd lock, LockPath(IncomingFolder(store), LOCK_EX | LOCK_NB));
    if (lock.valid()) return lock;
    usleep(10'000);
  }
  return absl::FailedPreconditionError(
      absl::StrCat("another collector is filling ", store, ". Stop it, or give another --store"));
}

}  // namespace

IncomingBinary::~IncomingBinary() { unlink(path_.c_str()); }

absl::Status IncomingBinary::Append(absl::string_view piece) {
  if (piece.size() > room_) return absl::DataLossError("it is larger than its dump says");
  room_ -= piece.size();
  return WithContext(WriteAll(file_.get(), piece), absl::StrCat("can't write ", path_));
}

absl::StatusOr<Intake> Intake::Open(const std::string& store, const CollectConfig& config,
                                    JobRunner& runner) {
  ASSIGN_OR_RETURN(RawDumps raw, RawDumps::Open(store));
  ASSIGN_OR_RETURN(Fd lock, LockOutOtherCollectors(store));
  // What a collector that was killed left.
  for (const std::string& name : ListFolder(IncomingFolder(store)))
    unlink(absl::StrCat(IncomingFolder(store), "/", name).c_str());
  return Intake(store, std::move(lock), std::move(raw), config, runner);
}

Inspection Intake::Inspect(absl::string_view dump) const {
  std::map<std::string, uint64_t> sizes;
  client::DumpTally tally([&](const Binary& binary) {
    if (binary.kind == Binary::Kind::kFile && IsContentHash(binary.sha256) &&
        binary.size <= config_.max_binary_bytes && sizes.size() < kMaxBinariesOfADump) {
      sizes[binary.sha256] = binary.size;
    }
  });
  Inspection inspection;
  const uint64_t max_content_bytes = kMaxExpansion * config_.max_dump_bytes;
  for (size_t at = 0; at < dump.size() && inspection.damage.ok(); at += kPieceBytes) {
    inspection.damage = tally.Add(dump.substr(at, kPieceBytes));
    if (tally.tally().content_bytes > max_content_bytes) {
      inspection.damage = absl::OutOfRangeError(absl::StrCat(
          "a dump expands to more than ", FormatBytes(max_content_bytes), ". Raise max_dump_size"));
    }
  }
  inspection.tally = tally.tally();
  if (!absl::StartsWith(dump, dump::kSignature) || !tally.tally().header || !tally.tally().is_whole)
    inspection.damage.Update(absl::DataLossError("what the daemon sent is not a whole dump"));
  if (!config_.fetches_binaries || !inspection.damage.ok()) return inspection;
  for (const auto& [sha256, size] : sizes) {
    if (!HasBinary(sha256)) inspection.unknown_binaries.push_back({sha256, size});
  }
  return inspection;
}

SymbolSources Intake::symbol_sources() const {
  return {.folders = {symbols_.folder()},
          .cache_folder = store_ + "/_cache/symbols",
          .search_this_machine = false};
}

bool Intake::HasBinary(const std::string& sha256) const { return symbols_.HasBinary(sha256); }

absl::StatusOr<std::shared_ptr<IncomingBinary>> Intake::BeginBinary(const std::string& sha256,
                                                                    uint64_t size) const {
  const std::string path = absl::StrCat(IncomingFolder(store_), "/", UniqueName());
  ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDWR | O_CREAT | O_EXCL, 0660));
  return std::make_shared<IncomingBinary>(path, std::move(file), sha256, size);
}

absl::Status Intake::KeepBinary(const IncomingBinary& binary) const {
  ASSIGN_OR_RETURN(const std::string sha256, HashFile(binary.file_.get()));
  if (sha256 != binary.sha256_) return absl::DataLossError("its content does not have that hash");
  // The store would also take a package, and unpack it.
  if (char magic[SELFMAG]; pread(binary.file_.get(), magic, SELFMAG, 0) != SELFMAG ||
                           std::memcmp(magic, ELFMAG, SELFMAG) != 0)
    return absl::DataLossError("it is not an ELF file");
  ASSIGN_OR_RETURN(const std::vector<AddedFile> added,
                   symbols_.Add(runner_, {binary.path_}, {.is_untrusted = true}));
  if (HasBinary(sha256)) return absl::OkStatus();
  return absl::DataLossError(added.empty() ? "it is no binary" : added[0].reason);
}

}  // namespace wideprof::fleet
