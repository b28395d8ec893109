#include "userspace/symbolize/store_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/indexing_job.h"
#include "userspace/symbolize/source_files.h"
#include "userspace/symbolize/store_layout.h"

namespace wideprof {
namespace {

namespace fs = std::filesystem;
using Outcome = AddedFile::Outcome;

bool Exists(const std::string& path) { return SignatureOf(path) != 0; }

// Gives `file` the name `path`, in place of any that has it. With a `target`, the name is a
// symbolic link to that instead. The store must be locked.
absl::Status Publish(const Fd& file, const std::string& path, absl::string_view target = "") {
  const fs::path folder = fs::path(path).parent_path();
  std::error_code shows_below;
  fs::create_directories(folder, shows_below);
  const std::string staged = folder / ".new";
  unlink(staged.c_str());
  const bool is_staged =
      target.empty()
          ? fdatasync(file.get()) == 0 && linkat(AT_FDCWD, PathOfDescriptor(file.get()).c_str(),
                                                 AT_FDCWD, staged.c_str(), AT_SYMLINK_FOLLOW) == 0
          : symlink(std::string(target).c_str(), staged.c_str()) == 0;
  if (!is_staged || std::rename(staged.c_str(), path.c_str()) != 0) return ErrnoError(path);
  return absl::OkStatus();
}

}  // namespace

absl::Status StoreWriter::Open() {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) return absl::UnavailableError(error.message());
  ASSIGN_OR_RETURN(marker_, OpenFile(absl::StrCat(folder_, "/", store_layout::kMarker),
                                     O_WRONLY | O_APPEND | O_CREAT, 0666));
  return absl::OkStatus();
}

absl::StatusOr<Fd> StoreWriter::NewFile(mode_t mode) const {
  return OpenFile(folder_, O_TMPFILE | O_RDWR, mode);
}

absl::StatusOr<Fd> StoreWriter::Copy(const Bytes& bytes) const {
  ASSIGN_OR_RETURN(Fd copy, NewFile(bytes.mode));
  const uint64_t end = bytes.position + bytes.size;
  for (off_t at = bytes.position; static_cast<uint64_t>(at) < end;) {
    const ssize_t copied = sendfile(copy.get(), bytes.fd, &at, end - at);
    if (copied < 0) return ErrnoError(bytes.name);
    if (copied == 0) return absl::DataLossError(absl::StrCat(bytes.name, " shrank as it was read"));
  }
  return copy;
}

absl::StatusOr<IndexFile> StoreWriter::IndexOf(const FileFacts& facts) const {
  IndexFile index;
  ASSIGN_OR_RETURN(index.file, NewFileInMemory());
  const IndexingRequest request = {.files = {{facts.path}},
                                   .with_lines = facts.quality == SymbolQuality::kLines,
                                   .has_split_paths = true};
  ASSIGN_OR_RETURN(const IndexingResult result, BuildIndex(runner_, request, index.file.get()));
  index.bytes = result.bytes;
  index.status.quality = result.quality;
  return index;
}

// By what can be read from each, so that a corrupt file never replaces a sound one.
absl::StatusOr<bool> StoreWriter::IsBetter(const FileFacts& facts,
                                           const std::string& than_path) const {
  ASSIGN_OR_RETURN(const auto others,
                   Inspect(runner_, {.hash_if_size = facts.size, .paths = {than_path}}));
  if (others[0].sha256 == facts.sha256) return false;
  ASSIGN_OR_RETURN(const IndexFile ours, IndexOf(facts));
  ASSIGN_OR_RETURN(const IndexFile theirs, IndexOf(others[0]));
  if (ours.status.quality != theirs.status.quality) {
    return ours.status.quality > theirs.status.quality;
  }
  // Threads lay the same index out a little differently each time.
  return ours.bytes > theirs.bytes + theirs.bytes / 50;
}

absl::Status StoreWriter::File(const Fd& copy, const FileFacts& facts, AddedFile& added) const {
  added.outcome = Outcome::kPresent;
  const auto add_if_absent = [&](const std::string& path, absl::string_view target = "") {
    if (path.empty() || Exists(path)) return absl::OkStatus();
    added.outcome = Outcome::kAdded;
    return Publish(copy, path, target);
  };
  if (facts.has_instructions || !facts.split_ids.empty()) {
    RETURN_IF_ERROR(add_if_absent(store_layout::ByContent(folder_, facts.sha256)));
  }
  if (options_.is_untrusted) return absl::OkStatus();
  if (facts.has_instructions) {
    RETURN_IF_ERROR(add_if_absent(store_layout::Executable(folder_, facts.build_id),
                                  store_layout::ByContent("../..", facts.sha256)));
  }
  for (const uint64_t id : facts.split_ids) {
    RETURN_IF_ERROR(add_if_absent(store_layout::SplitUnit(folder_, id),
                                  store_layout::ByContent("..", facts.sha256)));
  }
  const bool has_symbols = facts.quality >= SymbolQuality::kFunctions;
  const bool is_linked = facts.build_id.empty() && !facts.code.empty() && has_symbols;
  if (is_linked) RETURN_IF_ERROR(add_if_absent(store_layout::LinkedDebugFile(folder_, facts.crc)));

  const std::string debug_path = store_layout::DebugFile(folder_, facts.build_id);
  if (!debug_path.empty() && (has_symbols || added.is_part)) {
    const bool was_there = Exists(debug_path);
    ASSIGN_OR_RETURN(const bool is_better, was_there ? IsBetter(facts, debug_path) : true);
    if (is_better) {
      RETURN_IF_ERROR(Publish(copy, debug_path));
      added.outcome = was_there ? Outcome::kReplaced : Outcome::kAdded;
    }
  }
  if ((added.is_part || is_linked) && added.outcome != Outcome::kPresent) {
    RETURN_IF_ERROR(WriteAll(marker_.get(), "\n"));
  }
  return absl::OkStatus();
}

absl::Status StoreWriter::AddSources(const FileFacts& facts, mode_t mode, AddedFile& added) const {
  if (options_.source_trees.empty() || facts.code.empty() ||
      facts.quality != SymbolQuality::kLines) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const IndexFile index, IndexOf(facts));
  ASSIGN_OR_RETURN(const std::vector<std::string> files, ListSourceFiles(runner_, index.index()));
  for (const std::string& file : files) {
    for (const std::string& tree : options_.source_trees) {
      FileFacts source;
      const Fd fd = OpenRegularFile(FindInSourceTree(tree, file).value_or(""), source);
      if (!fd.valid() || source.size > kMaxSourceBytes) continue;
      ASSIGN_OR_RETURN(const Fd copy, Copy({file, fd.get(), 0, source.size, mode}));
      const std::string& build = facts.build_id.empty() ? facts.sha256 : facts.build_id;
      RETURN_IF_ERROR(Publish(copy, store_layout::Source(folder_, build, file)));
      ++added.source_files;
      break;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<AddedFile>> StoreWriter::Add(const Bytes& bytes) {
  // What is inspected is the copy, which nobody else can change.
  ASSIGN_OR_RETURN(const Fd copy, Copy(bytes));
  const std::string path = absl::StrCat("/proc/", getpid(), "/fd/", copy.get());
  ASSIGN_OR_RETURN(std::vector<FileFacts> inspected,
                   Inspect(runner_, {.with_crc = true, .with_split_ids = true, .paths = {path}}));
  FileFacts& facts = inspected[0];
  AddedFile added = {.name = bytes.name, .build_id = facts.build_id, .quality = facts.quality};
  if (facts.state != FileFacts::State::kElf) {
    added.reason = "it is corrupt or cut short, or not a little-endian ELF file";
    return added;
  }
  added.is_part = facts.code.empty() && (!facts.split_ids.empty() || facts.is_supplement);
  if (facts.code.empty() && !added.is_part) return std::nullopt;
  // Not by the job, so that a file that subverts the parser can't choose its hash.
  const absl::StatusOr<std::string> hash = HashFile(copy.get());
  if (!hash.ok()) {
    added.reason = std::string(hash.status().message());
    return added;
  }
  added.sha256 = facts.sha256 = *hash;

  if (TEMP_FAILURE_RETRY(flock(marker_.get(), LOCK_EX)) != 0) return ErrnoError("can't lock it");
  const absl::Cleanup unlock = [&] { flock(marker_.get(), LOCK_UN); };
  RETURN_IF_ERROR(File(copy, facts, added));
  RETURN_IF_ERROR(AddSources(facts, bytes.mode, added));
  return added;
}

}  // namespace wideprof
