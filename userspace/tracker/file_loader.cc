#include "userspace/tracker/file_loader.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "userspace/base/clock.h"
#include "userspace/elf/content_hash.h"

namespace wideprof {
namespace {

constexpr int64_t kLoadTimeLimitNs = 10 * kSecondNs;
constexpr int64_t kHashTimeLimitNs = 60 * kSecondNs;
// A job that has not even opened its file by then is stuck in a filesystem.
constexpr int64_t kOpenTimeLimitNs = 3 * kSecondNs;
constexpr int64_t kRetryAfterNs = 5 * kSecondNs;
constexpr int64_t kRetryCorruptAfterNs = 600 * kSecondNs;
constexpr uint32_t kFirstChunks = 32;
constexpr size_t kMaxWaitingHashes = 1024;

}  // namespace

// One job's work on one file.
struct FileLoader::Attempt {
  std::shared_ptr<MappedFile> file;
  FileRequest request;
  uint32_t pid = 0;
  std::optional<OpenReply> opened;
  bool is_right_file = false;
  bool has_wanted = false;
  Fd copy;
};

FileLoader::FileLoader(JobPool& table_jobs, JobPool& hash_jobs, FileTable& files, TableStore& store,
                       const BinaryCache& cache)
    : table_jobs_(table_jobs), hash_jobs_(hash_jobs), files_(files), store_(store), cache_(cache) {
  // An upgrade or a rebuild has taken its path, and only running processes still lead to it.
  files_.set_on_moved([this](MappedFile& file) {
    if (!file.is_kept) Hash(file);
  });
}

void FileLoader::Load(const Mapping& mapping, uint64_t offset, const Process& process,
                      uint32_t tid) {
  MappedFile& file = *mapping.file;
  if (file.is_building || table_jobs_.full()) return;
  const int64_t now_ns = MonotonicNs();
  file.clues.tids = {tid, file.clues.tids[1], process.ancestors[0], process.ancestors[1]};
  file.clues.mapped_unix_ns = UnixNs() - (mapping.since_ns == 0 ? 0 : now_ns - mapping.since_ns);

  auto attempt = std::make_shared<Attempt>();
  attempt->file = mapping.file;
  attempt->pid = process.pid;
  FileRequest& request = attempt->request;
  request.clues = file.clues;
  request.is_vdso = file.id == WP_BINARY_VDSO;
  request.wanted = offset >> WP_CHUNK_BITS;
  // A job costs as much as a dozen chunks. So the first takes in all of most files, and a file that
  // misses again, being large and in real use, gets as much as one job may bring.
  const uint32_t window = !store_.HasRoomToSpare(now_ns) ? 1
                          : file.builds == 0             ? kFirstChunks
                                                         : kMaxChunksPerJob;
  request.first_extra = request.wanted / window * window;
  for (uint32_t i = 0; i < window; ++i) {
    const uint32_t chunk = request.first_extra + i;
    request.extras[i] = chunk != request.wanted && !store_.HasChunk(file.id, chunk);
  }

  file.is_building = table_jobs_.Start({
      .function = BuildChunksJob,
      .request = JobMessage(request, file.binary.path),
      .files = {files_.inotify_fd()},
      .time_limit_ns = kLoadTimeLimitNs,
      .on_reply = [this, attempt](absl::string_view reply) { TakeChunkReply(*attempt, reply); },
      .on_end = [this, attempt](bool) { EndLoad(*attempt); },
      .first_reply_limit_ns = kOpenTimeLimitNs,
  });
  if (!file.is_building) return EndLoad(*attempt);
  ++file.builds;
  if (file.binary.sha256.empty() && !request.is_vdso) Hash(file);
}

bool FileLoader::TakeOpenReply(Attempt& attempt, absl::string_view reply) {
  if (attempt.opened) return false;
  attempt.opened = TakeJobMessageHead<OpenReply>(reply).value_or(OpenReply{OpenReply::kRefused});
  attempt.is_right_file = attempt.opened->outcome == OpenReply::kOpened &&
                          files_.NoteOpened(*attempt.file, *attempt.opened);
  if (attempt.opened->outcome == OpenReply::kNoFile) {
    attempt.file->has_no_tables = true;
  }
  return true;
}

void FileLoader::TakeChunkReply(Attempt& attempt, absl::string_view reply) {
  if (TakeOpenReply(attempt, reply) || attempt.opened->outcome != OpenReply::kOpened) return;
  const std::optional<FileReply> head = TakeJobMessageHead<FileReply>(reply);
  MappedFile& file = *attempt.file;
  if (head && head->kind == FileReply::kNotNative) file.has_no_tables = true;
  if (!head || !attempt.is_right_file) return;
  if (head->kind == FileReply::kBuildId && IsBuildId(reply)) {
    file.binary.build_id = std::string(reply);
  }
  if (head->kind == FileReply::kCode && file.binary.kind == Binary::Kind::kFile) {
    std::vector<CodeSegment>& code = file.binary.code;
    for (code.clear(); reply.size() >= sizeof(CodeSegment) && code.size() < kMaxCodeSegments;) {
      code.push_back(*TakeJobMessageHead<CodeSegment>(reply));
    }
  }
  if (head->kind != FileReply::kChunk) return;

  // Only what was asked for, and once: a subverted job must not flush the store.
  FileRequest& request = attempt.request;
  const uint32_t extra = head->chunk - request.first_extra;
  if (head->chunk == request.wanted && !attempt.has_wanted) {
    attempt.has_wanted = store_.PutChunk(file.id, head->chunk, reply, MonotonicNs());
  } else if (extra < kMaxChunksPerJob && request.extras[extra]) {
    request.extras[extra] = false;
    store_.PutChunk(file.id, head->chunk, reply, MonotonicNs());
  }
}

void FileLoader::EndLoad(const Attempt& attempt) {
  MappedFile& file = *attempt.file;
  file.is_building = false;
  if (attempt.has_wanted || file.has_no_tables) return;
  // A file that stopped its parser will most likely do so again, at the cost of a whole job.
  file.retry_ns = MonotonicNs() + (attempt.is_right_file ? kRetryCorruptAfterNs : kRetryAfterNs);
  const bool gone = attempt.opened && attempt.opened->outcome == OpenReply::kGone;
  file.failed_pid = gone ? attempt.pid : 0;
}

void FileLoader::Hash(MappedFile& file) {
  if (file.is_hashing || waiting_hashes_.size() >= kMaxWaitingHashes) return;
  file.is_hashing = true;
  waiting_hashes_.push_back(file.shared_from_this());
  StartWaitingHashes();
}

void FileLoader::StartWaitingHashes() {
  for (; !waiting_hashes_.empty() && !hash_jobs_.full(); waiting_hashes_.pop_front()) {
    auto attempt = std::make_shared<Attempt>();
    attempt->file = waiting_hashes_.front();
    attempt->request.clues = attempt->file->clues;
    std::vector<int> descriptors = {files_.inotify_fd()};
    absl::StatusOr<Fd> copy = cache_.NewFile();
    if (copy.ok()) {
      attempt->copy = *std::move(copy);
      descriptors.push_back(attempt->copy.get());
    }
    attempt->file->is_hashing = hash_jobs_.Start({
        .function = HashJob,
        .request = JobMessage(attempt->request, attempt->file->binary.path),
        .files = std::move(descriptors),
        .time_limit_ns = kHashTimeLimitNs,
        .on_reply = [this, attempt](absl::string_view reply) { TakeHashReply(*attempt, reply); },
        .on_end =
            [this, attempt](bool) {
              attempt->file->is_hashing = false;
              StartWaitingHashes();
            },
        .first_reply_limit_ns = kOpenTimeLimitNs,
    });
  }
}

void FileLoader::TakeHashReply(Attempt& attempt, absl::string_view reply) {
  if (TakeOpenReply(attempt, reply) || !attempt.is_right_file) return;
  const std::optional<FileReply> head = TakeJobMessageHead<FileReply>(reply);
  if (!head || !IsContentHash(reply)) return;
  attempt.file->binary.sha256 = std::string(reply);
  if (head->kind != FileReply::kHashAndCopy) return;
  attempt.file->is_kept = cache_.Keep(attempt.copy, reply).ok();
}

}  // namespace wideprof
