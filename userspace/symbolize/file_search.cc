#include "userspace/symbolize/file_search.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/symbolize/binary_cache.h"
#include "userspace/symbolize/store_layout.h"

namespace wideprof {
namespace {

using Paths = FileSearch::Paths;
using State = FileFacts::State;

void Append(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

// `name` as seen from the folder of `file`.
std::string Beside(const std::string& file, absl::string_view name) {
  return std::filesystem::path(file).parent_path() / std::string(name);
}

// Separating debug info moves segments within the file, but not in memory.
bool HaveOneLayout(const std::vector<CodeSegment>& a, const std::vector<CodeSegment>& b) {
  return std::ranges::equal(a, b, [](const CodeSegment& one, const CodeSegment& other) {
    return one.address == other.address && one.size == other.size;
  });
}

}  // namespace

FileSearch::FileSearch(SearchContext& context, const Binary& binary, Paths own_paths)
    : context_(context),
      binary_(binary),
      own_paths_(context.sources.search_this_machine ? std::move(own_paths) : Paths()),
      code_(binary.code) {}

Paths FileSearch::PlacesOfBuild(const std::string& build_id) const {
  Paths paths;
  for (const std::string& folder : context_.sources.folders) {
    paths.push_back(store_layout::DebugFile(folder, build_id));
    paths.push_back(store_layout::Executable(folder, build_id));
  }
  if (context_.sources.search_this_machine) {
    paths.push_back(store_layout::DebugFile(context_.sources.system_debug_folder, build_id));
  }
  return paths;
}

Paths FileSearch::FirstPlaces() const {
  Paths paths = own_paths_;
  paths.push_back(BinaryCache(context_.sources.binary_cache_folder).PathOf(binary_.sha256));
  for (const std::string& folder : context_.sources.folders) {
    paths.push_back(store_layout::ByContent(folder, binary_.sha256));
    paths.push_back(absl::StrCat(folder, "/", store_layout::kMarker));
  }
  Append(paths, PlacesOfBuild(binary_.build_id));
  return paths;
}

Paths FileSearch::PlacesOfDebugLink(const FileFacts& linking) const {
  if (linking.debug_link.empty()) return {};
  const absl::string_view name = BaseName(linking.debug_link);
  Paths paths = context_.loose_files.Named(name);
  for (const std::string& folder : context_.sources.folders) {
    paths.push_back(store_layout::LinkedDebugFile(folder, linking.debug_link_crc));
  }
  for (const std::string& path : own_paths_) {
    paths.push_back(Beside(path, name));
    paths.push_back(Beside(path, absl::StrCat(".debug/", name)));
    paths.push_back(context_.sources.system_debug_folder + Beside(path, name));
  }
  return paths;
}

absl::StatusOr<std::vector<FileFacts>> FileSearch::Look(Paths paths, Inspection how) {
  absl::flat_hash_set<std::string> listed = {""};
  for (std::string& path : paths) {
    if (listed.insert(path).second) how.paths.push_back(std::move(path));
  }
  ASSIGN_OR_RETURN(std::vector<FileFacts> all, Inspect(context_.runner, how));
  Append(looked_.paths, how.paths);
  for (const FileFacts& facts : all) looked_.seen.push_back(facts.signature);
  return all;
}

bool FileSearch::IsOfThisBuild(const FileFacts& facts) const {
  if (!code_.empty() && !HaveOneLayout(code_, facts.code)) return false;
  if (!binary_.sha256.empty() && facts.has_instructions) {
    // A build ID can be set by hand, so it does not outweigh content that is known to differ.
    if (facts.size == binary_.size || std::ranges::count(own_paths_, facts.path)) return false;
    if (exact_ && exact_->text_crc != 0 && exact_->text_crc != facts.text_crc) return false;
  }
  if (!binary_.build_id.empty()) return facts.build_id == binary_.build_id;
  return exact_ && !exact_->debug_link.empty() && facts.crc == exact_->debug_link_crc;
}

absl::Status FileSearch::LookForBuild(Paths paths) {
  const Inspection how = {.hash_if_size = binary_.sha256.empty() ? 0 : binary_.size,
                          .with_crc = exact_ && binary_.build_id.empty()};
  ASSIGN_OR_RETURN(const std::vector<FileFacts> all, Look(std::move(paths), how));
  const auto is_exact = [&](const FileFacts& facts) {
    return !facts.sha256.empty() && facts.sha256 == binary_.sha256;
  };
  for (const FileFacts& facts : all) {
    if (facts.state == State::kDenied) status_.lookup = Lookup::kDenied;
    if (facts.state == State::kCorrupt && facts.signature == 0)
      status_.lookup = Lookup::kUnparsable;
    if (!is_exact(facts) || exact_) continue;
    if (facts.state != State::kElf) {
      status_.lookup = Lookup::kUnparsable;
      continue;
    }
    exact_ = facts;
    code_ = facts.code;
    found_.push_back(facts);
  }
  for (const FileFacts& facts : all) {
    if (facts.state != State::kElf || is_exact(facts) || !IsOfThisBuild(facts) ||
        std::ranges::count(found_, facts.signature, &FileFacts::signature)) {
      continue;
    }
    if (code_.empty() && facts.has_instructions) code_ = facts.code;
    found_.push_back(facts);
  }
  return absl::OkStatus();
}

bool FileSearch::HasLines() const {
  return std::ranges::count(found_, SymbolQuality::kLines, &FileFacts::quality) != 0;
}

absl::Status FileSearch::AskServers(Debuginfod::Kind kind) {
  const absl::StatusOr<std::string> path = context_.debuginfod.Fetch(kind, binary_.build_id);
  if (path.ok()) {
    RETURN_IF_ERROR(LookForBuild({*path}));
    if (std::ranges::count(found_, *path, &FileFacts::path) != 0) return absl::OkStatus();
    unlink(path->c_str());  // or the library would never ask again
    status_ = {.lookup = Lookup::kServerFailed,
               .detail = "it sent a file that is corrupt or of another build"};
  } else if (!absl::IsNotFound(path.status())) {
    status_ = {.lookup = Lookup::kServerFailed, .detail = std::string(path.status().message())};
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<FileFacts>> FileSearch::FindBuild() {
  Paths first = FirstPlaces();
  Append(first, context_.loose_files.OfSize(binary_.size));
  RETURN_IF_ERROR(LookForBuild(std::move(first)));
  if (!exact_ || exact_->quality != SymbolQuality::kLines) {
    ASSIGN_OR_RETURN(Paths more, context_.loose_files.OfBuild(context_.runner, binary_.build_id));
    if (exact_ && !HasLines()) Append(more, PlacesOfDebugLink(*exact_));
    RETURN_IF_ERROR(LookForBuild(std::move(more)));
  }
  // A kernel's debug file is most of a gigabyte, and its frames have names already.
  if (!HasLines() && binary_.kind == Binary::Kind::kFile) {
    RETURN_IF_ERROR(AskServers(Debuginfod::Kind::kDebugFile));
    // Only the executable has the PLT.
    if (status_.lookup != Lookup::kServerFailed &&
        std::ranges::none_of(found_, &FileFacts::has_instructions)) {
      RETURN_IF_ERROR(AskServers(Debuginfod::Kind::kExecutable));
    }
  }
  if (code_.empty() && binary_.kind == Binary::Kind::kFile) found_.clear();
  std::ranges::stable_sort(found_, std::greater(), [](const FileFacts& facts) {
    return std::pair(facts.quality, facts.debug_bytes);
  });
  return found_;
}

absl::StatusOr<std::optional<FileFacts>> FileSearch::FindSupplement(const FileFacts& debug_file) {
  const std::string& id = debug_file.supplement_id;
  ASSIGN_OR_RETURN(Paths paths, context_.loose_files.OfBuild(context_.runner, id));
  Append(paths, PlacesOfBuild(id));
  if (context_.sources.search_this_machine) {
    std::error_code absent;
    const std::string real = std::filesystem::canonical(debug_file.path, absent);
    paths.push_back(Beside(real, debug_file.supplement_path));
  }
  for (bool has_asked = false;; has_asked = true) {
    ASSIGN_OR_RETURN(const std::vector<FileFacts> all, Look(paths));
    const auto found = std::ranges::find(all, id, &FileFacts::build_id);
    if (found != all.end()) return *found;
    if (has_asked) return std::nullopt;
    paths = {context_.debuginfod.Fetch(Debuginfod::Kind::kDebugFile, id).value_or("")};
  }
}

absl::StatusOr<Paths> FileSearch::FindSplitUnits(const FileFacts& debug_file,
                                                 const std::vector<SplitUnitName>& units) {
  Paths paths = context_.loose_files.Named(absl::StrCat(BaseName(binary_.path), ".dwp"));
  paths.push_back(debug_file.path + ".dwp");
  for (const std::string& path : own_paths_) paths.push_back(path + ".dwp");
  for (const auto& [id, path] : units) {
    for (const std::string& folder : context_.sources.folders) {
      paths.push_back(store_layout::SplitUnit(folder, id));
    }
    Append(paths, context_.loose_files.Named(BaseName(path)));
    if (!context_.sources.search_this_machine) continue;
    paths.push_back(path);
    paths.push_back(Beside(debug_file.path, BaseName(path)));
  }
  ASSIGN_OR_RETURN(const std::vector<FileFacts> all, Look(std::move(paths)));
  Paths present;
  for (const FileFacts& facts : all) {
    if (facts.state == State::kElf) present.push_back(facts.path);
  }
  return present;
}

}  // namespace wideprof
