#include "userspace/symbolize/source_files.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/symbolize/debuginfod.h"
#include "userspace/symbolize/inspection.h"
#include "userspace/symbolize/store_layout.h"

namespace wideprof {

namespace fs = std::filesystem;

std::optional<std::string> FindInSourceTree(const std::string& tree, const std::string& file) {
  std::error_code absent;
  const std::string root = fs::canonical(tree, absent) / "";
  if (absent) return std::nullopt;
  const auto inside = [&](const std::string& path) -> std::optional<std::string> {
    std::string real = fs::canonical(path, absent);
    if (!absl::StartsWith(real, root) || SignatureOf(real) == 0) return std::nullopt;
    return real;
  };
  if (absl::StartsWith(file, "/")) {
    if (auto found = inside(file)) return found;
    for (const char* system : {"/usr/include/", "/usr/lib/", "/usr/local/include/", "/rustc/"}) {
      if (absl::StartsWith(file, system)) return std::nullopt;
    }
  }
  for (size_t at = 0; at != std::string::npos; at = file.find('/', at + 1)) {
    if (auto found = inside(root + file.substr(at))) return found;
  }
  return std::nullopt;
}

std::optional<std::string> FindSourceFile(const SymbolSources& sources, JobRunner& runner,
                                          const std::vector<std::string>& trees,
                                          const Binary& binary, const std::string& file) {
  for (const std::string& tree : trees) {
    if (auto found = FindInSourceTree(tree, file)) return found;
  }
  for (const std::string& folder : sources.folders) {
    for (const std::string& build : {binary.build_id, binary.sha256}) {
      std::string path = store_layout::Source(folder, build, file);
      if (SignatureOf(path) != 0) return path;
    }
  }
  if (sources.search_this_machine && SignatureOf(file) != 0) return file;
  absl::StatusOr<std::string> fetched =
      Debuginfod(sources, runner)
          .Fetch(Debuginfod::Kind::kSource, binary.build_id, file[0] == '/' ? file : "/" + file);
  return fetched.ok() ? std::optional(*std::move(fetched)) : std::nullopt;
}

absl::Status CheckSourceTrees(const std::vector<std::string>& trees) {
  for (const std::string& tree : trees) {
    if (std::error_code absent; !fs::is_directory(tree, absent)) {
      return absl::InvalidArgumentError(absl::StrCat("--sources: ", tree, " is not a folder"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ReadSourceLines(const std::string& path) {
  constexpr size_t kTabColumns = 8;
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxSourceBytes));
  const absl::string_view text = absl::StripSuffix(absl::StripPrefix(bytes, "\xef\xbb\xbf"), "\n");
  std::vector<std::string> lines;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    std::string& spaced = lines.emplace_back();
    for (const char byte : absl::StripSuffix(line, "\r")) {
      spaced.append(byte == '\t' ? kTabColumns - spaced.size() % kTabColumns : 1,
                    byte == '\t' ? ' ' : byte);
    }
  }
  return lines;
}

}  // namespace wideprof
