#include "userspace/tracker/file_jobs.h"

#include <elf.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/job_pool.h"
#include "userspace/elf/content_hash.h"
#include "userspace/tracker/vdso.h"
#include "userspace/unwind/chunk_builder.h"

namespace wideprof {
namespace {

constexpr size_t kMaxExtraBytes = 3 << 20;
constexpr uint64_t kMaxCopiedBytes = 512 << 20;

// inotify hears only of changes made through this kernel.
bool CanChangeRemotely(const Fd& file) {
  constexpr std::array<uint32_t, 7> kRemote = {NFS_SUPER_MAGIC,  FUSE_SUPER_MAGIC, CIFS_SUPER_MAGIC,
                                               SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC, V9FS_MAGIC,
                                               AFS_FS_MAGIC};
  struct statfs filesystem{};
  return fstatfs(file.get(), &filesystem) != 0 ||
         std::ranges::count(kRemote, static_cast<uint32_t>(filesystem.f_type)) != 0;
}

// Opens the file, says how that went, and gives up the privileges. Returns an invalid descriptor
// if there is nothing to read.
Fd OpenAndConfine(JobContext& job, const FileRequest& request, const std::string& path,
                  bool may_copy, OpenReply& reply) {
  absl::StatusOr<Fd> file = OpenMappedFile(request.clues, path);
  if (file.ok()) {
    // The watch comes first, so that no change falls between it and the version.
    if (!CanChangeRemotely(*file)) {
      reply.watch = inotify_add_watch(job.files()[0].get(), PathOfDescriptor(file->get()).c_str(),
                                      IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF);
    }
    struct stat status{};
    fstat(file->get(), &status);
    reply.version = {static_cast<uint64_t>(status.st_size), ToNanoseconds(status.st_mtim)};
    reply.will_copy = may_copy && reply.version.size <= kMaxCopiedBytes && !IsAtPath(*file, path);
  } else if (absl::IsNotFound(file.status())) {
    reply.outcome = OpenReply::kGone;
  } else {
    reply.outcome = absl::IsUnimplemented(file.status()) ? OpenReply::kNoFile : OpenReply::kRefused;
  }
  job.files()[0].Reset();
  job.Reply(JobMessage(reply));
  job.Confine();
  return file.ok() ? *std::move(file) : Fd();
}

void SendChunks(JobContext& job, const FileRequest& request, const absl::StatusOr<ElfFile>& elf) {
  if (!elf.ok() && !absl::IsUnimplemented(elf.status())) return;
  if (!elf.ok() || elf->machine() != NativeElfMachine() || !elf->is_64_bit()) {
    return job.Reply(JobMessage(FileReply{FileReply::kNotNative}));
  }
  job.Reply(JobMessage(FileReply{FileReply::kBuildId}, elf->BuildId()));
  std::string code = JobMessage(FileReply{FileReply::kCode});
  for (const CodeSegment& segment : elf->Code()) code += JobMessage(segment);
  job.Reply(code);
  ChunkBuilder builder(*elf);
  const auto send = [&](uint32_t chunk) {
    const std::string bytes = builder.Build(chunk);
    job.Reply(JobMessage(FileReply{FileReply::kChunk, chunk}, bytes));
    return bytes.size();
  };
  send(request.wanted);
  size_t sent = 0;
  for (uint32_t i = 0; i < kMaxChunksPerJob && sent < kMaxExtraBytes; ++i) {
    const uint32_t chunk = request.first_extra + i;
    if (request.extras[i] && builder.HasCode(chunk)) sent += send(chunk);
  }
}

}  // namespace

void BuildChunksJob(JobContext& job) {
  absl::string_view path = job.request();
  const FileRequest request = *TakeJobMessageHead<FileRequest>(path);
  OpenReply opened;
  if (request.is_vdso) {
    job.Reply(JobMessage(opened));
    return SendChunks(job, request, ElfFile::FromMemory(VdsoImage()));
  }
  const Fd file = OpenAndConfine(job, request, std::string(path), false, opened);
  if (file.valid()) SendChunks(job, request, ElfFile::Open(file.get()));
}

void HashJob(JobContext& job) {
  absl::string_view path = job.request();
  const FileRequest request = *TakeJobMessageHead<FileRequest>(path);
  OpenReply opened;
  const Fd file = OpenAndConfine(job, request, std::string(path), job.files().size() > 1, opened);
  // A JIT's memory can be a file too, and is nothing to keep.
  char magic[SELFMAG] = {};
  if (pread(file.get(), magic, sizeof magic, 0) < 0 ||
      absl::string_view(magic, SELFMAG) != ELFMAG) {
    return;
  }
  if (opened.will_copy) {
    const absl::StatusOr<std::string> hash = HashFile(file.get(), job.files()[1].get());
    if (hash.ok()) return job.Reply(JobMessage(FileReply{FileReply::kHashAndCopy}, *hash));
  }
  // A full disk costs only the copy.
  const absl::StatusOr<std::string> hash = HashFile(file.get());
  if (hash.ok()) job.Reply(JobMessage(FileReply{FileReply::kHash}, *hash));
}

}  // namespace wideprof
