#include "userspace/symbolize/inspection.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "userspace/base/clock.h"
#include "userspace/dwarf/unit.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbol_index/functions.h"
#include "userspace/symbolize/wire.h"

namespace wideprof {
namespace {

using State = FileFacts::State;

constexpr size_t kFilesPerJob = 256;
constexpr uint64_t kMaxHeapBytes = uint64_t{2} << 30;

uint64_t SignatureOf(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) return 0;
  const std::string hash = HashBytes(wire::Encode(
      std::vector<uint64_t>{status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
                            static_cast<uint64_t>(ToNanoseconds(status.st_mtim)),
                            static_cast<uint64_t>(ToNanoseconds(status.st_ctim))}));
  return std::stoull(hash.substr(0, 16), nullptr, 16) | 1;
}

uint32_t Crc(absl::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

void Describe(const ElfFile& file, const Inspection& inspection, FileFacts& facts) {
  if (file.is_cut_short() && facts.sha256.empty()) {
    facts.state = State::kCorrupt;
    return;
  }
  facts.build_id = dwarf::SupplementIdOf(file);
  facts.code = file.Code();
  const std::optional<Section> text = file.FindSection(".text");
  facts.has_instructions = !facts.code.empty() && (!text || text->size != 0);
  if (inspection.hash_if_size != 0) facts.text_crc = Crc(file.BytesOfSection(".text"));
  if (inspection.with_crc) facts.crc = Crc(file.bytes());
  facts.quality = QualityOf(file);
  facts.debug_bytes =
      dwarf::DebugSectionBytes(file, "info") + dwarf::DebugSectionBytes(file, "str");
  facts.is_supplement = !text && !facts.build_id.empty() && facts.debug_bytes != 0;

  ByteReader link(file.BytesOfSection(".gnu_debuglink"));
  facts.debug_link = std::string(link.ReadTerminated());
  link.Skip(-link.address() % 4);
  facts.debug_link_crc = link.Read<uint32_t>();
  dwarf::SupplementLink supplement = dwarf::ReadSupplementLink(file);
  facts.supplement_path = std::move(supplement.path);
  facts.supplement_id = std::move(supplement.build_id);
  if (inspection.with_split_ids) {
    dwarf::SplitFile(file).ForEachUnit(
        [&](const dwarf::Unit& unit) { facts.split_ids.push_back(unit.split_id); });
  }
}

void RunInspection(JobContext& job) {
  const auto inspection = wire::Decode<Inspection>(job.request());
  std::vector<FileFacts> all(inspection.paths.size());
  std::vector<Fd> files;
  files.reserve(all.size());
  for (size_t i = 0; i < all.size(); ++i) {
    files.push_back(OpenRegularFile(inspection.paths[i], all[i]));
  }
  job.Confine(kMaxHeapBytes);
  job.Reply("");
  for (size_t i = 0; i < all.size(); ++i) {
    FileFacts& facts = all[i];
    if (files[i].valid()) {
      if (facts.size == inspection.hash_if_size) {
        facts.sha256 = HashFile(files[i].get()).value_or("");
      }
      if (const absl::StatusOr<ElfFile> file = ElfFile::Open(files[i].get()); file.ok()) {
        Describe(*file, inspection, facts);
      } else {
        facts.state = absl::IsUnimplemented(file.status()) ? State::kNotElf : State::kCorrupt;
      }
    }
    job.Reply(wire::Encode(facts));
  }
}

}  // namespace

absl::StatusOr<std::vector<FileFacts>> Inspect(JobRunner& runner, const Inspection& inspection) {
  const std::vector<std::string>& paths = inspection.paths;
  // Enough to hash the file from a disk that gives 20 MB a second.
  const int64_t time_limit_ns =
      (inspection.with_crc ? 200 : 20) * kSecondNs +
      static_cast<int64_t>(std::min(inspection.hash_if_size, kMaxHashedBytes)) * 50;
  std::vector<FileFacts> all;
  while (all.size() < paths.size()) {
    const size_t end = std::min(paths.size(), all.size() + kFilesPerJob);
    const Inspection batch = {inspection.hash_if_size,
                              inspection.with_crc,
                              inspection.with_split_ids,
                              {paths.begin() + all.size(), paths.begin() + end}};
    ASSIGN_OR_RETURN(Job job, runner.Run(RunInspection, wire::Encode(batch), {}, time_limit_ns,
                                         JobKind::kThreads));
    bool has_opened = false;
    job.Wait([&](absl::string_view reply) {
      if (std::exchange(has_opened, true) && all.size() < end) {
        all.push_back(wire::Decode<FileFacts>(reply));
      }
    });
    // One file crashed it, or a filesystem hangs and there is no telling under which file.
    all.resize(has_opened ? std::min(end, all.size() + 1) : end, {.state = State::kCorrupt});
  }
  for (size_t i = 0; i < all.size(); ++i) {
    all[i].path = paths[i];
    if (!IsBuildId(all[i].build_id)) all[i].build_id.clear();
    if (!IsBuildId(all[i].supplement_id)) all[i].supplement_id.clear();
  }
  return all;
}

uint64_t SignatureOf(const std::string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 ? SignatureOf(status) : 0;
}

Fd OpenRegularFile(const std::string& path, FileFacts& facts) {
  const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status;
  Fd file;
  if (place.valid() && fstat(place.get(), &status) == 0) {
    facts.signature = SignatureOf(status);
    facts.size = status.st_size;
    errno = ENOENT;
    if (facts.signature != 0 && facts.size != 0) {
      file.Reset(open(PathOfDescriptor(place.get()).c_str(), O_RDONLY | O_CLOEXEC));
    }
  }
  facts.state = file.valid() ? State::kElf : errno == EACCES ? State::kDenied : State::kAbsent;
  return file;
}

}  // namespace wideprof
