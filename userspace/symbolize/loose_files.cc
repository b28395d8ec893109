#include "userspace/symbolize/loose_files.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/symbolize/inspection.h"
#include "userspace/symbolize/store_layout.h"

namespace wideprof {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<std::string>> ListLooseFiles(const std::string& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  std::error_code ignored;
  const bool is_store = fs::exists(fs::path(folder) / store_layout::kMarker, ignored);
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (is_store && entry.depth() == 0 &&
        (name == store_layout::kMarker || std::ranges::count(store_layout::kSubfolders, name))) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      paths.push_back(entry->path());
    }
  }
  if (error) return ErrnoError(absl::StrCat("can't read symbols from ", folder), error.value());
  std::ranges::sort(paths);
  return paths;
}

absl::Status LooseFiles::List(const std::string& folder) {
  ASSIGN_OR_RETURN(const Paths paths, ListLooseFiles(folder));
  for (const std::string& path : paths) {
    std::error_code gone;
    by_size_[fs::file_size(path, gone)].push_back(path);
    by_name_[BaseName(path)].push_back(path);
    signature_ += SignatureOf(path);
    paths_.push_back(path);
  }
  return absl::OkStatus();
}

absl::StatusOr<LooseFiles::Paths> LooseFiles::OfBuild(JobRunner& runner,
                                                      const std::string& build_id) {
  if (build_id.empty()) return Paths();
  const std::lock_guard lock(inspection_lock_);
  ASSIGN_OR_RETURN(const auto all, Inspect(runner, {.paths = std::exchange(paths_, {})}));
  for (const FileFacts& facts : all) {
    const bool is_unreadable = facts.state == FileFacts::State::kDenied;
    (is_unreadable ? unreadable_ : by_build_[facts.build_id]).push_back(facts.path);
  }
  return by_build_.contains(build_id) ? by_build_[build_id] : unreadable_;
}

}  // namespace wideprof
