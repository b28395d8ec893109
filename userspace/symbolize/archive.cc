#include "userspace/symbolize/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <elf.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/shared_library.h"
#include "userspace/base/units.h"
#include "userspace/symbolize/wire.h"

namespace wideprof {
namespace {

constexpr int64_t kTimeLimitNs = 1800 * kSecondNs;
constexpr size_t kBlockBytes = 1 << 20;
// Debug packages shrink to a tenth at best.
constexpr uint64_t kMaxExpansion = 200;

struct Reply {
  std::string error;
  UnpackedFile file;
  void Fields(auto visit) { visit(error, file); }
};

void* library;  // of the job
#define ARCHIVE(function) WIDEPROF_FUNCTION_IN(library, archive_##function)

class Reader {
 public:
  Reader() : handle_(ARCHIVE(read_new)()) {
    ARCHIVE(read_support_filter_gzip)(handle_);
    ARCHIVE(read_support_filter_bzip2)(handle_);
    ARCHIVE(read_support_filter_xz)(handle_);
    ARCHIVE(read_support_filter_zstd)(handle_);
    ARCHIVE(read_support_filter_rpm)(handle_);
    ARCHIVE(read_support_format_ar)(handle_);
    ARCHIVE(read_support_format_tar)(handle_);
    ARCHIVE(read_support_format_cpio)(handle_);
  }

  void OpenFile(int fd) { Check(ARCHIVE(read_open_fd)(handle_, fd, kBlockBytes)); }

  void OpenEntryOf(Reader& outer) {
    const auto read = [](archive*, void* reader, const void** data) -> la_ssize_t {
      const absl::string_view block = static_cast<Reader*>(reader)->ReadBlock();
      *data = block.data();
      return block.size();
    };
    Check(ARCHIVE(read_open)(handle_, &outer, nullptr, read, nullptr));
  }

  bool NextEntry(std::string& name) {
    archive_entry* entry = nullptr;
    if (!error_.empty() || Check(ARCHIVE(read_next_header)(handle_, &entry)) == ARCHIVE_EOF ||
        !error_.empty()) {
      return false;
    }
    name =
        std::string(absl::NullSafeStringView(ARCHIVE(entry_pathname)(entry)).substr(0, PATH_MAX));
    return true;
  }

  absl::string_view ReadBlock() {
    const la_ssize_t size = ARCHIVE(read_data)(handle_, block_.data(), block_.size());
    if (size < 0) Check(ARCHIVE_FATAL);
    return {block_.data(), size < 0 ? 0 : static_cast<size_t>(size)};
  }

  const std::string& error() const { return error_; }

 private:
  int Check(int result) {
    if (result < ARCHIVE_WARN && error_.empty()) {
      error_ =
          absl::StrCat("it is corrupt: ", absl::NullSafeStringView(ARCHIVE(error_string)(handle_)));
    }
    return result;
  }

  archive* const handle_;  // freed with the job
  std::string block_ = std::string(kBlockBytes, 0);
  std::string error_;
};

class Unpacker {
 public:
  Unpacker(JobContext& job, uint64_t limit_bytes) : job_(job), limit_bytes_(limit_bytes) {}

  absl::Status Unpack(Reader& reader, bool is_outer) {
    for (std::string name; reader.NextEntry(name);) {
      if (is_outer && absl::StartsWith(name, "data.tar")) {
        Reader inner;
        inner.OpenEntryOf(reader);
        RETURN_IF_ERROR(Unpack(inner, /*is_outer=*/false));
      } else {
        RETURN_IF_ERROR(Copy(reader, name));
      }
    }
    return reader.error().empty() ? absl::OkStatus() : absl::DataLossError(reader.error());
  }

 private:
  absl::Status Copy(Reader& reader, const std::string& name) {
    absl::string_view block = reader.ReadBlock();
    const bool is_elf = absl::StartsWith(block, ELFMAG);
    const uint64_t start = written_;
    for (; !block.empty(); block = reader.ReadBlock()) {
      read_ += block.size();
      if (read_ > limit_bytes_) {
        return absl::OutOfRangeError(
            absl::StrCat("it unpacks to over ", FormatBytes(limit_bytes_)));
      }
      if (!is_elf) continue;
      RETURN_IF_ERROR(WriteAll(job_.files()[1].get(), block));
      written_ += block.size();
    }
    if (is_elf) job_.Reply(wire::Encode(Reply{.file = {name, start, written_ - start}}));
    return absl::OkStatus();
  }

  JobContext& job_;
  const uint64_t limit_bytes_;
  uint64_t read_ = 0;
  uint64_t written_ = 0;
};

void RunUnpacking(JobContext& job) {
  library = dlopen("libarchive.so.13", RTLD_NOW);
  if (library == nullptr) return job.Reply(wire::Encode(Reply{"libarchive13 is not installed"}));
  job.Confine(/*max_heap_bytes=*/512 << 20);
  const int package = job.files()[0].get();
  const uint64_t size = lseek(package, 0, SEEK_END);
  lseek(package, 0, SEEK_SET);
  Reader reader;
  reader.OpenFile(package);
  const uint64_t limit = std::min(kMaxUnpackedBytes, (64 << 20) + size * kMaxExpansion);
  const absl::Status status = Unpacker(job, limit).Unpack(reader, /*is_outer=*/true);
  if (!status.ok()) job.Reply(wire::Encode(Reply{std::string(status.message())}));
}

}  // namespace

bool IsPackage(absl::string_view start) {
  return absl::StartsWith(start, "!<arch>\ndebian-binary") ||
         absl::StartsWith(start, "\xed\xab\xee\xdb");
}

absl::StatusOr<std::vector<UnpackedFile>> UnpackElfFiles(JobRunner& runner, int package,
                                                         int output) {
  ASSIGN_OR_RETURN(Job job, runner.Run(RunUnpacking, "", {package, output}, kTimeLimitNs));
  std::vector<UnpackedFile> files;
  std::string error;
  const bool has_ended = job.Wait([&](absl::string_view bytes) {
    auto reply = wire::Decode<Reply>(bytes);
    error = std::move(reply.error);
    files.push_back(std::move(reply.file));
  });
  if (!has_ended) return absl::DataLossError("it is corrupt, or took too long to unpack");
  if (!error.empty()) return absl::DataLossError(error);
  return files;
}

}  // namespace wideprof
