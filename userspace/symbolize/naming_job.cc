#include "userspace/symbolize/naming_job.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "userspace/base/clock.h"
#include "userspace/elf/content_hash.h"
#include "userspace/elf/elf_file.h"
#include "userspace/elf/function_starts.h"
#include "userspace/elf/symbols.h"
#include "userspace/symbolize/demangle.h"

namespace wideprof {
namespace {

enum RequestField { kSha256 = 1, kSize, kPath, kDebugPath, kOffsets };
// A run is its optional fields, then its count.
enum ReplyField { kName = 1, kFunctionOffset, kCount, kLookup };

constexpr uint64_t kMaxHeapBytes = 1 << 30;
constexpr size_t kReplyBytes = 64 << 10;
constexpr size_t kMaxOpenCandidates = 512;

NamingRequest ParseRequest(absl::string_view bytes) {
  NamingRequest request;
  for (protozero::pbf_reader field(bytes.data(), bytes.size()); field.next();) {
    if (field.tag() == kSha256) request.sha256 = field.get_string();
    if (field.tag() == kSize) request.size = field.get_uint64();
    if (field.tag() == kPath) request.paths.push_back(field.get_string());
    if (field.tag() == kDebugPath) request.debug_paths.push_back(field.get_string());
    if (field.tag() == kOffsets) {
      for (const uint64_t offset : field.get_packed_uint64()) request.offsets.push_back(offset);
    }
  }
  return request;
}

struct Candidates {
  std::vector<Fd> files;
  bool denied = false;
};

// The paths come from a dump, and merely opening a FIFO or a device can block or have effects. So
// each is first looked at through O_PATH, which opens nothing.
Candidates OpenRegularFiles(const std::vector<std::string>& paths, std::optional<uint64_t> size) {
  Candidates candidates;
  for (const std::string& path : paths) {
    const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
    struct stat status;
    if (!place.valid() || fstat(place.get(), &status) != 0) {
      candidates.denied |= errno == EACCES;
      continue;
    }
    const uint64_t actual_size = status.st_size;
    if (!S_ISREG(status.st_mode) || actual_size == 0 || actual_size != size.value_or(actual_size)) {
      continue;
    }
    Fd file(open(PathOfDescriptor(place.get()).c_str(), O_RDONLY | O_CLOEXEC));
    if (file.valid()) {
      candidates.files.push_back(std::move(file));
    } else {
      candidates.denied |= errno == EACCES;
    }
    if (candidates.files.size() == kMaxOpenCandidates) break;
  }
  return candidates;
}

std::optional<ElfFile> FindDebugFile(const Candidates& candidates, const std::string& build_id) {
  for (const Fd& candidate : candidates.files) {
    absl::StatusOr<ElfFile> file = ElfFile::Open(candidate.get());
    if (file.ok() && !build_id.empty() && file->BuildId() == build_id) return *std::move(file);
  }
  return std::nullopt;
}

// Gathers neighbouring offsets of one function into a run, so that it is demangled and sent once.
class RunSender {
 public:
  explicit RunSender(JobContext& job) : job_(job) {}

  void Add(absl::string_view symbol, std::optional<uint64_t> function_offset) {
    if (symbol != run_.name || function_offset != run_.function_offset) EndRun();
    run_ = {run_.count + 1, symbol, function_offset};
  }

  void Flush() {
    EndRun();
    job_.Reply(std::exchange(reply_, {}));
  }

 private:
  void EndRun() {
    if (run_.count == 0) return;
    if (reply_.size() > kReplyBytes) job_.Reply(std::exchange(reply_, {}));
    protozero::pbf_writer writer(reply_);
    if (!run_.name.empty()) writer.add_string(kName, Demangle(run_.name));
    if (run_.function_offset) writer.add_uint64(kFunctionOffset, *run_.function_offset);
    writer.add_uint64(kCount, std::exchange(run_.count, 0));
  }

  JobContext& job_;
  NamedRun run_;
  std::string reply_;
};

void SendNames(const ElfFile& file, const std::optional<ElfFile>& debug_file,
               const std::vector<uint64_t>& offsets, JobContext& job) {
  std::vector<SymbolTable> tables;
  if (debug_file) tables.push_back(SymbolTable::Read(*debug_file));
  tables.push_back(SymbolTable::Read(file));
  const FunctionStarts starts(file);
  RunSender sender(job);
  for (const uint64_t offset : offsets) {
    absl::string_view symbol;
    std::optional<uint64_t> function_offset;
    // Only the binary itself knows its offsets: a debug file's segments are empty.
    if (const std::optional<uint64_t> address = file.AddressOfOffset(offset)) {
      for (const SymbolTable& table : tables) {
        if (symbol.empty()) symbol = table.Find(*address);
      }
      if (const auto start = symbol.empty() ? starts.Containing(*address) : std::nullopt) {
        function_offset = file.OffsetOfAddress(*start);
      }
    }
    sender.Add(symbol, function_offset);
  }
  sender.Flush();
}

Lookup FindAndName(JobContext& job) {
  const NamingRequest request = ParseRequest(job.request());
  const Candidates binaries = OpenRegularFiles(request.paths, request.size);
  const Candidates debug_files = OpenRegularFiles(request.debug_paths, std::nullopt);
  job.Confine(kMaxHeapBytes);
  for (const Fd& candidate : binaries.files) {
    if (HashFile(candidate.get()).value_or("") != request.sha256) continue;
    const absl::StatusOr<ElfFile> file = ElfFile::Open(candidate.get());
    if (!file.ok()) return Lookup::kUnparsable;
    SendNames(*file, FindDebugFile(debug_files, file->BuildId()), request.offsets, job);
    return Lookup::kFound;
  }
  return binaries.denied ? Lookup::kDenied : Lookup::kNotFound;
}

void RunNamingJob(JobContext& job) {
  std::string reply;
  protozero::pbf_writer(reply).add_uint64(kLookup, static_cast<uint8_t>(FindAndName(job)));
  job.Reply(reply);
}

}  // namespace

absl::StatusOr<Job> StartNamingJob(JobRunner& runner, const NamingRequest& request) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_string(kSha256, request.sha256);
  writer.add_uint64(kSize, request.size);
  for (const std::string& path : request.paths) writer.add_string(kPath, path);
  for (const std::string& path : request.debug_paths) writer.add_string(kDebugPath, path);
  writer.add_packed_uint64(kOffsets, request.offsets.begin(), request.offsets.end());
  // Enough to hash the file from a disk that gives 20 MB a second.
  const int64_t time_limit_ns = 20 * kSecondNs + std::min(request.size, kMaxHashedBytes) * 50;
  return runner.Run(RunNamingJob, bytes, {}, time_limit_ns);
}

void ReadNamingReply(absl::string_view reply, Lookup& lookup,
                     absl::FunctionRef<void(const NamedRun&)> on_run) {
  using protozero::pbf_wire_type;
  using protozero::tag_and_type;
  NamedRun run;
  try {
    for (protozero::pbf_reader field(reply.data(), reply.size()); field.next();) {
      switch (field.tag_and_type()) {
        case tag_and_type(kName, pbf_wire_type::length_delimited): {
          const protozero::data_view name = field.get_view();
          run.name = {name.data(), std::min(name.size(), 2 * kMaxFunctionNameBytes)};
          break;
        }
        case tag_and_type(kFunctionOffset, pbf_wire_type::varint):
          run.function_offset = field.get_uint64();
          break;
        case tag_and_type(kCount, pbf_wire_type::varint):
          run.count = field.get_uint64();
          on_run(std::exchange(run, {}));
          break;
        case tag_and_type(kLookup, pbf_wire_type::varint):
          lookup = static_cast<Lookup>(
              std::min(field.get_uint64(), static_cast<uint64_t>(Lookup::kUnparsable)));
          break;
        default:
          field.skip();
      }
    }
  } catch (const protozero::exception&) {
    lookup = Lookup::kUnparsable;
  }
}

}  // namespace wideprof
