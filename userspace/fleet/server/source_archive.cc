#include "userspace/fleet/server/source_archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/shared_library.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/symbolize/source_files.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kTimeLimitNs = 600 * kSecondNs;
// The first byte of a reply.
constexpr char kName = 'n';
constexpr char kContent = 'c';
constexpr char kError = 'e';

#define ARCHIVE(function) WIDEPROF_FUNCTION_IN(library, archive_##function)

void RunUnpacking(JobContext& job) {
  const auto reply = [&](char kind, absl::string_view text) {
    job.Reply(absl::StrCat(absl::string_view(&kind, 1), text));
  };
  void* library = dlopen("libarchive.so.13", RTLD_NOW);
  if (library == nullptr) return reply(kError, "libarchive13 is not installed on the server");
  job.Confine();
  archive* reader = ARCHIVE(read_new)();
  ARCHIVE(read_support_filter_gzip)(reader);
  ARCHIVE(read_support_filter_bzip2)(reader);
  ARCHIVE(read_support_filter_xz)(reader);
  ARCHIVE(read_support_filter_zstd)(reader);
  ARCHIVE(read_support_format_tar)(reader);
  std::string block(1 << 20, 0);
  lseek(job.files()[0].get(), 0, SEEK_SET);
  la_ssize_t result = ARCHIVE(read_open_fd)(reader, job.files()[0].get(), block.size());
  archive_entry* entry = nullptr;
  while (result >= ARCHIVE_WARN) {
    result = ARCHIVE(read_next_header)(reader, &entry);
    if (result == ARCHIVE_EOF) return;
    if (result < ARCHIVE_WARN || ARCHIVE(entry_filetype)(entry) != AE_IFREG ||
        ARCHIVE(entry_size)(entry) > static_cast<int64_t>(kMaxSourceBytes)) {
      continue;
    }
    reply(kName, absl::NullSafeStringView(ARCHIVE(entry_pathname)(entry)).substr(0, PATH_MAX));
    while ((result = ARCHIVE(read_data)(reader, block.data(), block.size())) > 0)
      reply(kContent, absl::string_view(block).substr(0, result));
  }
  reply(kError, absl::NullSafeStringView(ARCHIVE(error_string)(reader)));
}

// Takes the job's replies, which are as untrusted as the archive.
class TreeWriter {
 public:
  TreeWriter(const std::string& folder, uint64_t max_bytes)
      : folder_(folder), max_bytes_(max_bytes) {}

  absl::Status Take(absl::string_view reply) {
    const char kind = reply.empty() ? kError : reply[0];
    const absl::string_view rest = absl::ClippedSubstr(reply, 1);
    if (kind != kName && kind != kContent)
      return absl::InvalidArgumentError(absl::StrCat("send the sources as a tar file: ", rest));
    // A folder takes room too.
    bytes_ += kind == kName ? 512 * std::ranges::count(rest, '/') : rest.size();
    files_ += kind == kName;
    if (bytes_ > max_bytes_ || files_ > kMaxArchivedFiles) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the sources unpack to over ", FormatBytes(max_bytes_), " or ",
                       FormatCount(kMaxArchivedFiles), " files: send fewer"));
    }
    if (kind == kContent) return WriteAll(file_.get(), rest);
    const std::filesystem::path path = folder_ + WithoutDotSteps(absl::StrCat("/", rest));
    std::error_code shows_below;
    std::filesystem::create_directories(path.parent_path(), shows_below);
    ASSIGN_OR_RETURN(file_, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
    return absl::OkStatus();
  }

 private:
  const std::string& folder_;
  const uint64_t max_bytes_;
  uint64_t bytes_ = 0;
  size_t files_ = 0;
  Fd file_;
};

}  // namespace

absl::Status UnpackSources(JobRunner& runner, int archive_file, const std::string& folder,
                           uint64_t max_bytes) {
  ASSIGN_OR_RETURN(Job job, runner.Run(RunUnpacking, "", {archive_file}, kTimeLimitNs));
  TreeWriter writer(folder, max_bytes);
  absl::Status status;
  Job::State state = Job::State::kRunning;
  while (state == Job::State::kRunning && status.ok()) {
    pollfd readable = {job.fd(), POLLIN};
    poll(&readable, 1, /*timeout=*/1000);
    state = job.Receive([&](absl::string_view reply) {
      if (status.ok()) status = writer.Take(reply);
    });
  }
  if (!status.ok() || state == Job::State::kDone) return status;
  return absl::InvalidArgumentError("the archive is corrupt, or took too long to unpack");
}

}  // namespace wideprof::fleet
