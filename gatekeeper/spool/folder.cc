#include "gatekeeper/spool/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <random>
#include <tuple>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace wideprof {
namespace {

constexpr char kUnfinished[] = "unfinished";
constexpr char kHeadPrefix[] = "head_";
constexpr char kWindowSuffix[] = ".wprof";

absl::Status DiskError(absl::string_view what) {
  const bool is_full = errno == ENOSPC || errno == EDQUOT;
  const absl::Status error = ErrnoError(what);
  return is_full ? absl::ResourceExhaustedError(error.message()) : error;
}

bool ParseNumbers(absl::string_view text, auto&... numbers) {
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '_');
  size_t next = 0;
  return parts.size() == sizeof...(numbers) && (absl::SimpleAtoi(parts[next++], &numbers) && ...);
}

bool ParseName(absl::string_view name, SpoolHead& head) {
  return absl::ConsumePrefix(&name, kHeadPrefix) &&
         ParseNumbers(name, head.epoch, head.next_sequence, head.boot, head.clock_offset_ms);
}

bool ParseName(absl::string_view name, SpoolWindow& window) {
  return absl::ConsumeSuffix(&name, kWindowSuffix) &&
         ParseNumbers(name, window.cursor.sequence, window.start_unix_ns, window.duration_ns,
                      window.bytes, window.thinning, window.events_hash, window.stored_ms);
}

absl::Status WriteUnfinished(int folder, absl::string_view bytes) {
  const Fd file(
      openat(folder, kUnfinished, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file.valid()) return DiskError("can't create a file");
  while (!bytes.empty()) {
    const ssize_t wrote = TEMP_FAILURE_RETRY(write(file.get(), bytes.data(), bytes.size()));
    if (wrote < 0) return DiskError("can't write a file");
    bytes.remove_prefix(wrote);
  }
  return fsync(file.get()) == 0 ? absl::OkStatus() : DiskError("can't write a file");
}

absl::Status RenameDurably(int folder, const std::string& from, const std::string& to) {
  if (renameat(folder, from.c_str(), folder, to.c_str()) != 0)
    return DiskError("can't name a file");
  if (fsync(folder) == 0) return absl::OkStatus();
  const absl::Status failure = DiskError("can't write the folder");
  renameat(folder, to.c_str(), folder, from.c_str());  // so that nobody relies on it
  return failure;
}

}  // namespace

std::string FileNameOf(const SpoolHead& head) {
  return absl::StrCat(kHeadPrefix, head.epoch, "_", head.next_sequence, "_", head.boot, "_",
                      head.clock_offset_ms);
}

std::string FileNameOf(const SpoolWindow& window) {
  return absl::StrCat(absl::Dec(window.cursor.sequence, absl::kZeroPad10), "_",
                      window.start_unix_ns, "_", window.duration_ns, "_", window.bytes, "_",
                      window.thinning, "_", window.events_hash, "_", window.stored_ms,
                      kWindowSuffix);
}

absl::Status StoreDurably(int folder, const std::string& name, absl::string_view bytes) {
  absl::Status status = WriteUnfinished(folder, bytes);
  if (status.ok()) status = RenameDurably(folder, kUnfinished, name);
  if (!status.ok()) unlinkat(folder, kUnfinished, 0);
  return status;
}

uint64_t RandomNumber() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

absl::StatusOr<SpoolFolder> SpoolFolder::Lock(const std::string& path, Use use) {
  if (use == Use::kWrite && mkdir(path.c_str(), 0700) == 0) {
    ASSIGN_OR_RETURN(const Fd parent, OpenFile(path + "/..", O_RDONLY | O_DIRECTORY));
    if (fsync(parent.get()) != 0) return ErrnoError(absl::StrCat("can't make ", path));
  }
  ASSIGN_OR_RETURN(Fd folder, OpenFile(path, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(folder.get(), use == Use::kWrite ? LOCK_EX : LOCK_SH)) != 0) {
    return ErrnoError(absl::StrCat("can't lock ", path));
  }
  return SpoolFolder(path, std::move(folder));
}

absl::StatusOr<SpoolScan> SpoolFolder::Scan() const {
  // Not ListFolder, which hides errors: a listing that ended early would look like a lost spool.
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(
      opendir(PathOfDescriptor(folder_.get()).c_str()), closedir);
  if (entries == nullptr) return ErrnoError(absl::StrCat("can't list ", path_));
  SpoolScan scan;
  std::vector<SpoolWindow> windows;
  std::vector<SpoolHead> heads;
  while (true) {
    errno = 0;
    const dirent* entry = readdir(entries.get());
    if (entry == nullptr) break;
    const absl::string_view name = entry->d_name;
    if (SpoolWindow window; ParseName(name, window)) windows.push_back(window);
    if (SpoolHead head; ParseName(name, head)) heads.push_back(head);
    if (name == kUnfinished) scan.leftovers.emplace_back(name);
  }
  if (errno != 0) return ErrnoError(absl::StrCat("can't list ", path_));

  std::ranges::sort(heads, std::greater(), &SpoolHead::next_sequence);
  for (const SpoolHead& head : heads) {
    if (scan.head) scan.leftovers.push_back(FileNameOf(head));
    if (!scan.head) scan.head = head;
  }
  SpoolIndex& index = scan.index;
  if (scan.head) index = {scan.head->epoch, scan.head->next_sequence};
  // A window is there twice if its thinning was cut short, and then the thinner one counts.
  std::ranges::sort(windows, {}, [](const SpoolWindow& window) {
    return std::tuple(window.cursor.sequence, ~window.thinning);
  });
  for (SpoolWindow& window : windows) {
    window.cursor.epoch = index.epoch;
    index.next_sequence = std::max(index.next_sequence, window.cursor.sequence + 1);
    if (!index.windows.empty() && index.windows.back().cursor == window.cursor) {
      scan.leftovers.push_back(FileNameOf(window));
    } else {
      index.windows.push_back(window);
    }
  }
  return scan;
}

std::string SpoolFolder::PathOf(absl::string_view name) const {
  return absl::StrCat(path_, "/", name);
}

absl::Status SpoolFolder::Rename(const std::string& from, const std::string& to) const {
  return WithContext(RenameDurably(folder_.get(), from, to), path_);
}

absl::Status SpoolFolder::Store(const std::string& name, absl::string_view bytes) const {
  return WithContext(StoreDurably(folder_.get(), name, bytes), path_);
}

absl::Status SpoolFolder::Remove(const std::string& name) const {
  if (unlinkat(folder_.get(), name.c_str(), 0) == 0) return absl::OkStatus();
  return ErrnoError(absl::StrCat("can't remove ", PathOf(name)));
}

absl::Status SpoolFolder::Sync() const {
  if (fsync(folder_.get()) == 0) return absl::OkStatus();
  return ErrnoError(absl::StrCat("can't write ", path_));
}

}  // namespace wideprof
