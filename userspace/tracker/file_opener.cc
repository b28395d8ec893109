#include "userspace/tracker/file_opener.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// Maps the file, to have the kernel name it the way that it did for the process.
FileKey KeyOf(const Fd& file) {
  FileKey key;
  void* address = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (address == MAP_FAILED) return key;
  ReadProcMaps(getpid(), [&](const MappedRange& range, bool, absl::string_view) {
    if (range.start == reinterpret_cast<uintptr_t>(address)) key = range.key;
  });
  munmap(address, 1);
  return key;
}

// Opens what an O_PATH descriptor points at, if it is the wanted file. Opening a FIFO or a device
// could block or have effects, so the type is checked first.
absl::StatusOr<Fd> OpenIfWanted(const Fd& location, const FileClues& clues) {
  struct stat status{};
  if (!location.valid() || fstat(location.get(), &status) != 0) return absl::NotFoundError("");
  if (!S_ISREG(status.st_mode)) return absl::UnimplementedError("not a regular file");
  ASSIGN_OR_RETURN(Fd file, OpenFile(PathOfDescriptor(location.get()), O_RDONLY | O_NONBLOCK));
  if (FileKey{status.st_dev, status.st_ino} != clues.key && KeyOf(file) != clues.key) {
    return absl::NotFoundError("another file");
  }
  uint64_t generation = 0;
  if (clues.generation != 0 && ioctl(file.get(), FS_IOC_GETVERSION, &generation) == 0 &&
      static_cast<uint32_t>(generation) != static_cast<uint32_t>(clues.generation)) {
    return absl::NotFoundError("another file with the same inode number");
  }
  return file;
}

absl::StatusOr<Fd> OpenThroughMapping(uint32_t tid, const FileClues& clues) {
  std::string link;
  ReadProcMaps(tid, [&](const MappedRange& range, bool, absl::string_view) {
    if (range.key == clues.key) {
      link = absl::StrFormat("/proc/%d/map_files/%x-%x", tid, range.start, range.end);
    }
  });
  if (link.empty()) return absl::NotFoundError("the process is gone");
  const Fd location(open(link.c_str(), O_PATH | O_CLOEXEC));
  if (!location.valid() && errno != ENOENT) return ErrnoError(link);
  return OpenIfWanted(location, clues);
}

// Looks `path` up as a process with that root would. The kernel's paths have no symbolic links.
Fd Locate(const std::string& root, const std::string& path) {
  const Fd folder(open(root.c_str(), O_PATH | O_CLOEXEC));
  open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof how)));
}

bool WasWrittenSince(const Fd& file, int64_t unix_ns) {
  struct stat status{};
  fstat(file.get(), &status);
  // Users can set mtime, and ctime also moves on a rename; a write moves both.
  const int64_t written_ns = std::min(ToNanoseconds(status.st_mtim), ToNanoseconds(status.st_ctim));
  return written_ns > unix_ns && written_ns <= UnixNs();
}

}  // namespace

absl::StatusOr<Fd> OpenMappedFile(const FileClues& clues, const std::string& path) {
  absl::StatusOr<Fd> first = OpenThroughMapping(clues.tids[0], clues);
  if (first.ok() || absl::IsUnimplemented(first.status())) return first;

  absl::StatusOr<Fd> file = OpenIfWanted(Locate("/", path), clues);
  for (const uint32_t tid : clues.tids) {
    if (tid != 0 && !file.ok()) file = OpenThroughMapping(tid, clues);
    if (tid != 0 && !file.ok()) {
      file = OpenIfWanted(Locate(absl::StrCat("/proc/", tid, "/root"), path), clues);
    }
  }
  return file.ok() && !WasWrittenSince(*file, clues.mapped_unix_ns) ? std::move(file)
                                                                    : std::move(first);
}

bool IsAtPath(const Fd& file, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

}  // namespace wideprof
