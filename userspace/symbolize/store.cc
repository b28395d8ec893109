#include "userspace/symbolize/store.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/symbolize/archive.h"
#include "userspace/symbolize/inspection.h"
#include "userspace/symbolize/loose_files.h"
#include "userspace/symbolize/store_layout.h"
#include "userspace/symbolize/store_writer.h"

namespace wideprof {
namespace {

std::optional<std::string> IfPresent(std::string path) {
  return SignatureOf(path) != 0 ? std::optional(std::move(path)) : std::nullopt;
}

class Addition {
 public:
  Addition(StoreWriter& writer, JobRunner& runner) : writer_(writer), runner_(runner) {}

  absl::Status AddPath(const std::string& path) {
    if (std::error_code absent; !std::filesystem::is_directory(path, absent)) {
      return AddFile(path, /*is_named=*/true);
    }
    const absl::StatusOr<std::vector<std::string>> files = ListLooseFiles(path);
    if (!files.ok()) return Refuse(path, files.status().message());
    for (const std::string& file : *files) RETURN_IF_ERROR(AddFile(file, /*is_named=*/false));
    return absl::OkStatus();
  }

  std::vector<AddedFile> added;

 private:
  absl::Status Refuse(const std::string& name, absl::string_view reason) {
    added.push_back({.name = name, .reason = std::string(reason)});
    return absl::OkStatus();
  }

  absl::Status AddFile(const std::string& path, bool is_named) {
    FileFacts facts;
    const Fd file = OpenRegularFile(path, facts);
    if (facts.state == FileFacts::State::kDenied) return Refuse(path, "you may not read it");
    char bytes[32];
    const absl::string_view start(bytes,
                                  std::max<ssize_t>(0, pread(file.get(), bytes, sizeof bytes, 0)));
    struct stat status{};
    fstat(file.get(), &status);
    // The copy is no easier to read than the file.
    const mode_t mode = (status.st_mode & 0044) | 0600;
    if (IsPackage(start)) return AddPackage(path, file, mode);
    if (absl::StartsWith(start, ELFMAG))
      return Take({path, file.get(), 0, facts.size, mode}, is_named);
    if (!is_named) return absl::OkStatus();
    return Refuse(path, access(path.c_str(), F_OK) != 0
                            ? "there is no such file"
                            : "it is neither an ELF file nor a .deb or .rpm package");
  }

  absl::Status AddPackage(const std::string& path, const Fd& package, mode_t mode) {
    ASSIGN_OR_RETURN(const Fd unpacked, writer_.NewFile(0600));
    const auto files = UnpackElfFiles(runner_, package.get(), unpacked.get());
    if (!files.ok()) return Refuse(path, files.status().message());
    if (files->empty()) return Refuse(path, "it holds no ELF file");
    for (const auto& [name, position, size] : *files) {
      RETURN_IF_ERROR(Take({absl::StrCat(path, ": ", name), unpacked.get(), position, size, mode},
                           /*is_named=*/false));
    }
    return absl::OkStatus();
  }

  absl::Status Take(const StoreWriter::Bytes& bytes, bool is_named) {
    ASSIGN_OR_RETURN(const std::optional<AddedFile> file, writer_.Add(bytes));
    if (file) added.push_back(*file);
    if (file || !is_named) return absl::OkStatus();
    return Refuse(
        bytes.name,
        "nothing can be matched to it: it is not a program, a library or their debug file");
  }

  StoreWriter& writer_;
  JobRunner& runner_;
};

}  // namespace

absl::StatusOr<std::vector<AddedFile>> SymbolStore::Add(JobRunner& runner,
                                                        const std::vector<std::string>& paths,
                                                        const AddOptions& options) const {
  StoreWriter writer(folder_, runner, options);
  Addition addition(writer, runner);
  absl::Status status = writer.Open();
  for (const std::string& path : paths) {
    if (status.ok()) status = addition.AddPath(path);
  }
  RETURN_IF_ERROR(WithContext(status, absl::StrCat("can't add to the symbol store ", folder_)));
  return std::move(addition.added);
}

bool SymbolStore::HasBinary(absl::string_view sha256) const {
  return SignatureOf(store_layout::ByContent(folder_, sha256)) != 0;
}

std::optional<std::string> SymbolStore::ExecutablePath(absl::string_view build_id) const {
  return IfPresent(store_layout::Executable(folder_, build_id));
}

std::optional<std::string> SymbolStore::DebugFilePath(absl::string_view build_id) const {
  return IfPresent(store_layout::DebugFile(folder_, build_id));
}

std::optional<std::string> SymbolStore::SourcePath(absl::string_view build,
                                                   absl::string_view file) const {
  return IfPresent(store_layout::Source(folder_, build, file));
}

uint64_t SymbolStore::Version(const Binary& binary) const {
  // From sizes alone, so that it stays the same in a copy of the store.
  uint64_t version = 0;
  for (const std::string& path : {store_layout::ByContent(folder_, binary.sha256),
                                  store_layout::Executable(folder_, binary.build_id),
                                  store_layout::DebugFile(folder_, binary.build_id),
                                  absl::StrCat(folder_, "/", store_layout::kMarker)}) {
    struct stat status;
    const bool is_last = absl::EndsWith(path, store_layout::kMarker);
    if (stat(path.c_str(), &status) != 0 || (is_last && version == 0)) continue;
    version = version * 0x100000001b3 + status.st_size;
  }
  return version & INT64_MAX;
}

}  // namespace wideprof
