#include "userspace/fleet/collect/binary_fetcher.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxAtOnce = 8;

void Finish(Core& core, const BinarySource& source, const absl::Status& status) {
  if (status.ok()) {
    ++core.counts.binaries;
    core.wanted.Got(source.sha256);
  } else {
    ++core.counts.binary_failures;
    // A daemon gives only what its spool refers to, and a live profile comes before its window.
    const int http_status = client::HttpStatusOf(status);
    const bool is_final = absl::IsDataLoss(status) || http_status == 403 ||
                          (http_status == 404 && !source.cursor.empty());
    core.wanted.Fail(source, is_final, MonotonicNs());
    if (absl::IsDataLoss(status))
      core.log(absl::StrCat(source.host, ": the binary ", source.sha256,
                            " is refused: ", status.message()));
  }
  FetchWantedBinaries(core);
}

absl::Status Fetch(Core& core, const BinarySource& source) {
  const HostPointer host = core.hosts.Find(source.host);
  if (host == nullptr || !host->is_listed) return absl::NotFoundError("the host has left");
  ASSIGN_OR_RETURN(const auto binary, core.intake.BeginBinary(source.sha256, source.size));
  const auto finish = [&core, source](const absl::Status& status) { Finish(core, source, status); };
  core.requests.Stream(
      *host, api::BinaryRequest{source.sha256, source.cursor},
      [binary](absl::string_view piece) { return binary->Append(piece); },
      [&core, binary, finish](const absl::Status& status) {
        if (!status.ok()) return finish(status);
        core.OffLoop([&core, binary] { return core.intake.KeepBinary(*binary); }, finish);
      });
  return absl::OkStatus();
}

}  // namespace

void FetchWantedBinaries(Core& core) {
  while (core.wanted.fetching() < kMaxAtOnce) {
    const std::optional<BinarySource> source = core.wanted.Take(MonotonicNs());
    if (!source) return;
    // It may have come since the dump that wanted it was looked at.
    if (core.intake.HasBinary(source->sha256)) {
      core.wanted.Got(source->sha256);
    } else if (const absl::Status status = Fetch(core, *source); !status.ok()) {
      core.wanted.Fail(*source, absl::IsNotFound(status), MonotonicNs());
    }
  }
}

}  // namespace wideprof::fleet
