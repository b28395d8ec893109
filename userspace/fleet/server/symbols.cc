// The symbol store: out over the debuginfod protocol, and in from build pipelines.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/base/durable.h"
#include "userspace/base/units.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"
#include "userspace/fleet/server/source_archive.h"
#include "userspace/symbolize/store_layout.h"

namespace wideprof::fleet {
namespace {

using Outcome = AddedFile::Outcome;

// In the orders of Outcome and of SymbolQuality.
constexpr const char* kOutcomes[] = {"added", "replaced", "present", "refused"};
constexpr const char* kQualities[] = {"none", "exported", "functions", "lines"};

// Into a file with no name, which is gone whichever way the upload ends.
absl::StatusOr<Upload> Receive(Site& site, const HttpRequest& request,
                               std::function<Reply(const Fd&)> take) {
  const uint64_t limit = site.config.max_upload_bytes;
  const auto check = [limit](uint64_t bytes) {
    if (bytes <= limit) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("an upload may have ", FormatBytes(limit), ". Raise max_upload in [serve]"));
  };
  if (uint64_t length = 0; absl::SimpleAtoi(request.Header("Content-Length"), &length))
    RETURN_IF_ERROR(check(length));
  ASSIGN_OR_RETURN(Fd opened, OpenFile(site.store, O_TMPFILE | O_RDWR, 0640));
  const auto file = std::make_shared<Fd>(std::move(opened));
  return Upload{[file, check, bytes = uint64_t{0}](absl::string_view piece) mutable {
                  RETURN_IF_ERROR(check(bytes += piece.size()));
                  return WithContext(WriteAll(file->get(), piece), "can't keep the upload");
                },
                [file, take = std::move(take)] {
                  Reply answer = take(*file);
                  return answer.ok() ? *std::move(answer) : HttpResponse(answer.status());
                }};
}

Reply AddSymbols(Site& site, const Fd& upload) {
  const std::string path = PathOfDescriptor(upload.get());
  ASSIGN_OR_RETURN(const std::vector<AddedFile> added, site.symbols.Add(site.runner, {path}));
  Json files = Json::array();
  size_t refused = 0;
  for (const AddedFile& file : added) {
    refused += file.outcome == Outcome::kRefused;
    if (file.outcome == Outcome::kAdded || file.outcome == Outcome::kReplaced)
      site.renamer.NoteNewSymbols();
    files.push_back(
        {{"name", std::string(absl::StripPrefix(absl::StripPrefix(file.name, path), ": "))},
         {"outcome", kOutcomes[static_cast<size_t>(file.outcome)]},
         {"reason", file.reason},
         {"build_id", file.build_id},
         {"sha256", file.sha256},
         {"symbols", kQualities[static_cast<size_t>(file.quality)]}});
  }
  if (refused < added.size()) return JsonContent({{"files", files}});
  return absl::InvalidArgumentError(
      absl::StrCat("the upload was refused: ",
                   added.empty() ? "it holds no program or library" : added[0].reason));
}

// The stored files whose debug info says which sources are wanted.
absl::StatusOr<std::vector<std::string>> FindBuilds(const Site& site, const HttpRequest& request) {
  std::vector<std::string> paths;
  for (const auto& [name, value] : request.query) {
    if (name != "build_id") continue;
    const std::string build = absl::AsciiStrToLower(value);
    std::optional<std::string> path = site.symbols.DebugFilePath(build);
    if (!path && site.symbols.HasBinary(build))
      path = store_layout::ByContent(site.symbols.folder(), build);
    if (!path) {
      return absl::NotFoundError(absl::StrCat("the store has no debug info of build \"", value,
                                              "\": send that to /api/v1/symbols first"));
    }
    paths.push_back(*std::move(path));
  }
  if (!paths.empty()) return paths;
  return absl::InvalidArgumentError("say whose sources these are, with build_id=HEX");
}

Reply AddSources(Site& site, const std::vector<std::string>& builds, const Fd& upload) {
  // Upkeep removes what a crash leaves in _work, once it is not locked.
  const std::string tree = absl::StrCat(site.store, "/_work/", UniqueName());
  RETURN_IF_ERROR(MakeFolders(tree));
  const absl::Cleanup remove = [&] {
    std::error_code left_to_upkeep;
    std::filesystem::remove_all(tree, left_to_upkeep);
  };
  ASSIGN_OR_RETURN(const Fd lock, LockPath(tree, LOCK_EX));
  RETURN_IF_ERROR(UnpackSources(site.runner, upload.get(), tree, site.config.max_upload_bytes));
  AddOptions options = {.source_trees = {tree}};
  // A release's archive has all in one folder, whose name the compiler may never have seen.
  if (const std::vector<std::string> top = ListFolder(tree); top.size() == 1)
    options.source_trees.push_back(absl::StrCat(tree, "/", top[0]));
  ASSIGN_OR_RETURN(const std::vector<AddedFile> added,
                   site.symbols.Add(site.runner, builds, options));
  Json rows = Json::array();
  size_t files = 0;
  for (const AddedFile& file : added) {
    files += file.source_files;
    rows.push_back({{"build_id", file.build_id.empty() ? file.sha256 : file.build_id},
                    {"source_files", file.source_files}});
  }
  if (files != 0) return JsonContent({{"builds", rows}});
  return absl::InvalidArgumentError(
      "the build's debug info names no file in the archive. Compile with -g, and pack the tree "
      "that was compiled");
}

}  // namespace

Reply GetDebuginfod(const Call& call) {
  const SymbolStore& symbols = call.site.symbols;
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(
      absl::StripPrefix(call.request.path, kDebuginfodPrefix), absl::MaxSplits('/', 1));
  const std::string build = absl::AsciiStrToLower(parts.first);
  absl::string_view what = parts.second;
  std::optional<std::string> path;
  if (what == "debuginfo") {
    path = symbols.DebugFilePath(build);
  } else if (what == "executable") {
    path = symbols.ExecutablePath(build);
  } else if (absl::ConsumePrefix(&what, "source/")) {
    path = symbols.SourcePath(build, what);
  }
  if (!path) return absl::NotFoundError("the symbol store has no such file");
  HttpResponse response = Content(api::kBinaryType, "");
  ASSIGN_OR_RETURN(response.file, OpenFile(*path, O_RDONLY));
  response.headers.emplace_back("X-Debuginfod-Size",
                                absl::StrCat(lseek(response.file.get(), 0, SEEK_END)));
  return response;
}

absl::StatusOr<Upload> BeginSymbols(Site& site, const HttpRequest& request) {
  return Receive(site, request, [&site](const Fd& upload) { return AddSymbols(site, upload); });
}

absl::StatusOr<Upload> BeginSources(Site& site, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const std::vector<std::string> builds, FindBuilds(site, request));
  return Receive(site, request,
                 [&site, builds](const Fd& upload) { return AddSources(site, builds, upload); });
}

}  // namespace wideprof::fleet
