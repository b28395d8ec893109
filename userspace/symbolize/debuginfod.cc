#include "userspace/symbolize/debuginfod.h"

#include <elfutils/debuginfod.h>

#include <cstdlib>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/shared_library.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/binary_cache.h"
#include "userspace/symbolize/wire.h"

namespace wideprof {
namespace {

constexpr int64_t kTimeLimitNs = 900 * kSecondNs;
// One file may hang a server that has the others, but a dead one must not cost a wait for each.
constexpr int kMaxTimeoutsInARow = 3;

struct Request {
  Debuginfod::Kind kind;
  std::string build_id;
  std::string source_file;
  void Fields(auto visit) { visit(kind, build_id, source_file); }
};

struct Reply {
  int error = ETIME;
  std::string path;
  void Fields(auto visit) { visit(error, path); }
};

void RunFetch(JobContext& job) {
  const auto request = wire::Decode<Request>(job.request());
  // The library's own defaults would wait 90 s for a silent server, three times.
  setenv("DEBUGINFOD_TIMEOUT", "15", /*replace=*/0);
  setenv("DEBUGINFOD_RETRY_LIMIT", "0", /*replace=*/0);
  void* library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  debuginfod_client* client = library ? WIDEPROF_FUNCTION_IN(library, debuginfod_begin)() : nullptr;
  if (client == nullptr) return job.Reply(wire::Encode(Reply{ELIBACC}));
  const auto* id = reinterpret_cast<const unsigned char*>(request.build_id.c_str());
  char* path = nullptr;
  int result = 0;
  switch (request.kind) {
    case Debuginfod::Kind::kDebugFile:
      result = WIDEPROF_FUNCTION_IN(library, debuginfod_find_debuginfo)(client, id, 0, &path);
      break;
    case Debuginfod::Kind::kExecutable:
      result = WIDEPROF_FUNCTION_IN(library, debuginfod_find_executable)(client, id, 0, &path);
      break;
    case Debuginfod::Kind::kSource:
      result = WIDEPROF_FUNCTION_IN(library, debuginfod_find_source)(
          client, id, 0, request.source_file.c_str(), &path);
  }
  job.Reply(wire::Encode(result >= 0 ? Reply{0, path} : Reply{-result}));
}

}  // namespace

bool HasDebuginfodServers() {
  return !absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv("DEBUGINFOD_URLS")))
              .empty();
}

Debuginfod::Debuginfod(const SymbolSources& sources, JobRunner& runner)
    : sources_(sources),
      runner_(runner),
      is_on_(sources.ask_debuginfod && HasDebuginfodServers()) {}

absl::StatusOr<std::string> Debuginfod::Fetch(Kind kind, const std::string& build_id,
                                              const std::string& source_file) {
  if (!is_on_ || !IsBuildId(build_id)) return absl::NotFoundError("no server was asked");
  Reply reply;
  if (timeouts_in_a_row_ < kMaxTimeoutsInARow) {
    if (sources_.on_progress)
      sources_.on_progress(absl::StrCat("asking debuginfod for ", build_id));
    ASSIGN_OR_RETURN(Job job,
                     runner_.Run(RunFetch, wire::Encode(Request{kind, build_id, source_file}), {},
                                 kTimeLimitNs));
    job.Wait([&](absl::string_view bytes) { reply = wire::Decode<Reply>(bytes); });
    if (reply.error != ETIME) timeouts_in_a_row_ = 0;
  }
  if (reply.error == ENOSPC ||
      (reply.error != 0 && std::getenv("DEBUGINFOD_CACHE_PATH") == nullptr &&
       !BinaryCache(DefaultIndexCacheFolder()).NewFile().ok())) {
    return absl::UnavailableError(
        "there is nowhere to put its files: set XDG_CACHE_HOME to a folder of yours with room");
  }
  switch (reply.error) {
    case 0:
      return reply.path;
    case ENOENT:
      return absl::NotFoundError("debuginfod does not have it");
    case ETIME:
      ++timeouts_in_a_row_;
      return absl::DeadlineExceededError("it did not answer in time");
    case ELIBACC:
      return absl::UnavailableError("its client, libdebuginfod.so.1, is not installed");
    default:
      return absl::UnavailableError(std::strerror(reply.error));
  }
}

}  // namespace wideprof
