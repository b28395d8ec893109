#include "userspace/cli/own_builds.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "exporters/dump/reader.h"
#include "userspace/base/clock.h"
#include "userspace/base/job.h"
#include "userspace/cli/dump_file.h"
#include "userspace/elf/content_hash.h"
#include "userspace/symbolize/binary_cache.h"
#include "userspace/symbolize/inspection.h"

namespace wideprof {
namespace {

constexpr uint64_t kMaxBytes = 512 << 20;
constexpr int64_t kTimeLimitNs = 10 * kSecondNs;
constexpr const char* kSystemFolders[] = {"/usr/", "/lib",  "/bin/", "/sbin/",
                                          "/opt/", "/nix/", "/snap/"};

bool IsOwnBuild(const Binary& binary) {
  return binary.kind == Binary::Kind::kFile && IsContentHash(binary.sha256) &&
         binary.size <= kMaxBytes && std::ranges::none_of(kSystemFolders, [&](const char* folder) {
           return absl::StartsWith(binary.path, folder);
         });
}

// It parses no binary. It is a job so that it can change its user, and hang harmlessly.
void CopyOwnBuilds(JobContext& job) {
  const absl::StatusOr<Dump> dump = ReadDump(std::string(job.request()));
  const auto caller = SudoCaller();
  if (!dump.ok() || (caller && (setgroups(0, nullptr) != 0 || setgid(caller->second) != 0 ||
                                setuid(caller->first) != 0))) {
    return;
  }
  const BinaryCache cache(DefaultBinaryCacheFolder());
  for (const Binary& binary : dump->profile.binaries) {
    if (!IsOwnBuild(binary)) continue;
    if (utimensat(AT_FDCWD, cache.PathOf(binary.sha256).c_str(), nullptr, 0) == 0) continue;
    FileFacts facts;
    const Fd file = OpenRegularFile(binary.path, facts);
    const absl::StatusOr<Fd> copy = cache.NewFile();
    if (copy.ok() && facts.size == binary.size &&
        HashFile(file.get(), copy->get()).value_or("") == binary.sha256) {
      std::ignore = cache.Keep(*copy, binary.sha256);
    }
  }
}

}  // namespace

void KeepOwnBuilds(const std::string& dump_path) {
  const auto runner = JobRunner::Start();
  if (!runner.ok()) return;
  absl::StatusOr<Job> job = (*runner)->Run(CopyOwnBuilds, dump_path, {}, kTimeLimitNs);
  if (job.ok()) job->Wait([](absl::string_view) {});
}

}  // namespace wideprof
