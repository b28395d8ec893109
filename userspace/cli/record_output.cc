#include "userspace/cli/record_output.h"

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"
#include "userspace/cli/command.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

std::string DescribeSamples(const client::Tally& tally) {
  std::map<std::string, uint64_t> reasons;
  uint64_t lost = 0;
  for (const Unsampled& event : tally.totals.unsampled) {
    for (const auto& [reason, count] : event.lost) {
      reasons[reason] += count;
      lost += count;
    }
  }
  std::string text = absl::StrCat(FormatCountOf(tally.samples, "sample"), " in ",
                                  FormatDurationNs(static_cast<double>(tally.totals.duration_ns)),
                                  ", ", FormatCount(lost), " lost");
  if (lost > 0) {
    absl::StrAppend(&text, " (", absl::StrJoin(reasons, ", ", absl::PairFormatter(" ")), ")");
  }
  if (const uint64_t firings = tally.samples + lost; firings > 0) {
    const double share = static_cast<double>(tally.complete_samples) / static_cast<double>(firings);
    absl::StrAppend(&text, ", ", FormatPercent(share), " complete");
  }
  return text;
}

std::string DescribeCost(const client::Tally& tally, absl::string_view whose) {
  const auto cost_ns = static_cast<double>(tally.totals.cost.bpf_ns + tally.totals.cost.process_ns);
  if (whose.empty() || cost_ns == 0) return "";
  return absl::StrFormat(
      "; cost %s of CPU %s (%.2f%% of the machine)", FormatDurationNs(cost_ns), whose,
      100 * cost_ns / static_cast<double>(tally.totals.duration_ns) / tally.header->host.cpus);
}

}  // namespace

RecordOutput::RecordOutput(std::string path, bool is_quiet, bool has_command)
    : path_(std::move(path)),
      is_quiet_(is_quiet),
      shows_progress_(!is_quiet && !has_command && isatty(STDERR_FILENO) != 0) {}

absl::Status RecordOutput::Open() {
  ASSIGN_OR_RETURN(file_, DumpFile::Create(path_));
  start_ns_ = MonotonicNs();
  if (shows_progress_) next_progress_ns_ = start_ns_;
  return absl::OkStatus();
}

void RecordOutput::Announce(absl::string_view target, absl::string_view events,
                            absl::string_view until) const {
  if (!is_quiet_) PrintNotice(absl::StrCat("recording ", target, ", ", events, ", ", until));
}

void RecordOutput::ShowProgress(std::optional<uint64_t> samples) {
  if (MonotonicNs() < next_progress_ns_) return;
  const int64_t seconds = (MonotonicNs() - start_ns_) / kSecondNs;
  next_progress_ns_ = start_ns_ + (seconds + 1) * kSecondNs;
  absl::FPrintF(stderr, "\r\033[K%d s%s", seconds,
                samples ? absl::StrCat(", ", FormatCountOf(*samples, "sample")) : "");
}

void RecordOutput::ClearProgress() const {
  if (shows_progress_) std::fputs("\r\033[K", stderr);
}

void RecordOutput::Succeed(const client::Tally& tally, absl::string_view cost_words) {
  ClearProgress();
  if (is_quiet_) return;
  PrintNotice(absl::StrCat("wrote ", path_, " (", FormatBytes(file_->size()),
                           "): ", DescribeSamples(tally), DescribeCost(tally, cost_words)));
}

absl::Status RecordOutput::FailMidway(const absl::Status& failure) {
  ClearProgress();
  return {failure.code(), absl::StrCat(failure.message(), ". Its first ",
                                       FormatBytes(file_->size()), " can still be read")};
}

absl::Status RecordOutput::Abandon(const absl::Status& failure) {
  ClearProgress();
  if (file_) file_->Abandon();
  return failure;
}

std::string DescribeRate(absl::string_view event, uint32_t frequency_hz, uint64_t period) {
  if (frequency_hz != 0) return absl::StrCat(event, " at ", frequency_hz, " Hz");
  return period == 0 ? std::string(event) : absl::StrCat(event, " 1 in ", FormatCount(period));
}

}  // namespace wideprof
