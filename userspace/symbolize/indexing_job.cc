#include "userspace/symbolize/indexing_job.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_set.h"
#include "userspace/base/clock.h"
#include "userspace/base/parallel.h"
#include "userspace/symbol_index/functions.h"
#include "userspace/symbol_index/go_lines.h"
#include "userspace/symbol_index/lines.h"
#include "userspace/symbolize/wire.h"

namespace wideprof {
namespace {

constexpr int64_t kTimeLimitNs = 300 * kSecondNs;
constexpr size_t kMaxMissingUnits = 100'000;

class OpenInputs {
 public:
  // Returns -1 if it is absent, has changed, or is open already.
  int Open(const InputFile& input) {
    FileFacts facts;
    Fd file = OpenRegularFile(input.path, facts);
    if (!file.valid() || (input.signature != 0 && facts.signature != input.signature) ||
        !signatures_.insert(facts.signature).second) {
      return -1;
    }
    bytes_ += facts.size;
    return files_.emplace_back(std::move(file)).get();
  }

  // DWARF packs to a tenth at best. Each thread has a stack, and tables for its largest unit.
  uint64_t HeapLimit() const {
    const uint64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return (uint64_t{16} + UsableCpus()) * (16 << 20) + std::min(bytes_ * 32, memory / 2);
  }

 private:
  std::vector<Fd> files_;
  absl::flat_hash_set<uint64_t> signatures_;
  uint64_t bytes_ = 0;
};

std::vector<ElfFile> ParseAll(const std::vector<int>& descriptors) {
  std::vector<ElfFile> files;
  for (const int fd : descriptors) {
    if (auto file = ElfFile::Open(fd); file.ok()) files.push_back(*std::move(file));
  }
  return files;
}

void RunIndexing(JobContext& job) {
  const auto request = wire::Decode<IndexingRequest>(job.request());
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;  // a program may have thousands of .dwo files
  setrlimit(RLIMIT_NOFILE, &descriptors);
  // Memory that went back to the kernel would have to be faulted in again for the next unit.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);

  OpenInputs inputs;
  std::vector<int> own;
  std::vector<int> split;
  own.reserve(request.files.size());
  split.reserve(request.split_paths.size());
  for (const InputFile& file : request.files) own.push_back(inputs.Open(file));
  const int supplement_fd = inputs.Open(request.supplement);
  for (const std::string& path : request.split_paths) split.push_back(inputs.Open({path}));
  job.Confine(inputs.HeapLimit());

  const std::vector<ElfFile> files = ParseAll(own);
  if (files.empty() || files.size() != own.size()) return;
  const absl::StatusOr<ElfFile> supplement = ElfFile::Open(supplement_fd);
  const std::vector<ElfFile> split_files = ParseAll(split);
  IndexWriter writer(job.files()[0].get());
  IndexingResult result;
  std::optional<LineIndexer> lines;
  std::optional<go::FunctionTable> go_table;
  if (request.with_lines && !dwarf::HasLines(files[0])) {
    go_table = go::FunctionTable::Find(files[0]);
  } else if (request.with_lines) {
    lines.emplace(files[0], supplement.ok() ? &*supplement : nullptr, split_files);
    for (const auto& [id, path] : lines->missing_units()) {
      job.Reply(wire::Encode(IndexingResult{.missing_units = {{id, path}}}));
    }
    if (!lines->missing_units().empty() && !request.has_split_paths) return;
  }
  std::vector<index_format::Function> functions;
  std::vector<index_format::Function> aliases;
  ParallelFor(2, [&](size_t part, size_t) {
    if (part == 0 && lines) lines->Write(writer);
    if (part == 0 && go_table) IndexGoLines(*go_table, writer);
    if (part == 0) return;
    functions = IndexFunctions(files, writer);
    if (request.with_aliases) aliases = IndexAliases(files[0], writer);
  });
  for (const ElfFile& file : files) {
    result.quality = std::max(result.quality, std::min(QualityOf(file), SymbolQuality::kFunctions));
  }
  if (writer.has_lines()) result.quality = SymbolQuality::kLines;
  if (!writer.Finish(request.code, functions, aliases, result.quality).ok()) {
    result = {.is_out_of_room = true};
  }
  job.Reply(wire::Encode(result));
}

}  // namespace

absl::StatusOr<IndexingResult> BuildIndex(JobRunner& runner, const IndexingRequest& request,
                                          int output) {
  if (ftruncate(output, 0) != 0 || lseek(output, 0, SEEK_SET) != 0) {
    return ErrnoError("can't write a symbol index");
  }
  ASSIGN_OR_RETURN(Job job, runner.Run(RunIndexing, wire::Encode(request), {output}, kTimeLimitNs,
                                       JobKind::kThreads));
  IndexingResult result;
  job.Wait([&](absl::string_view reply) {
    auto part = wire::Decode<IndexingResult>(reply);
    result.quality = std::min(part.quality, SymbolQuality::kLines);
    result.is_out_of_room = part.is_out_of_room;
    if (!part.missing_units.empty() && result.missing_units.size() < kMaxMissingUnits) {
      result.missing_units.push_back(std::move(part.missing_units[0]));
    }
  });
  result.bytes = lseek(output, 0, SEEK_END);
  return result;
}

}  // namespace wideprof
