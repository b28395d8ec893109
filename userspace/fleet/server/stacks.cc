// A selection's stacks: for the flame graph, and as files.
#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "exporters/folded/folded.h"
#include "exporters/html/graph_data.h"
#include "exporters/pprof/writer.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/code_kinds.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

constexpr uint64_t kMaxSamplesDrawnWhole = 100'000;
constexpr double kLeastDrawnShare = 1e-4;
constexpr uint64_t kMaxSamplesDownloadedWhole = 1'000'000;
constexpr double kLeastDownloadedShare = 1e-6;
constexpr size_t kMaxFoldedBytes = size_t{1} << 30;
constexpr absl::string_view kOther = "[other]";

absl::StatusOr<uint64_t> CountSamples(const Call& call, const Selection& selection) {
  ASSIGN_OR_RETURN(const Rows sum, call.engine().Totals(selection, {}, call.stop));
  return sum.all.samples;
}

absl::StatusOr<SelectedProfile> ProfileToDraw(const Call& call, const Selection& selection) {
  ASSIGN_OR_RETURN(const uint64_t samples, CountSamples(call, selection));
  return call.engine().ProfileOf(
      selection, {.min_share = samples <= kMaxSamplesDrawnWhole ? 0 : kLeastDrawnShare}, call.stop);
}

std::vector<std::string> NoticesOf(const SelectedProfile& selected) {
  constexpr double kLeastPercent = 0.5;
  const Profile& profile = selected.profile;
  double folded = 0;
  double unnamed = 0;
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack) continue;
    const Frame& leaf = profile.frames[profile.stack_nodes[sample.stack].frame];
    const std::string& name = leaf.locations[0].function.str();
    const double percent = 100.0 * sample.weight / selected.all.value;
    if (name == kOther) {
      folded += percent;
    } else if (IsUnnamed(name, profile.binaries[leaf.binary].path)) {
      unnamed += percent;
    }
  }
  std::vector<std::string> notices;
  if (folded > 0) {
    notices.push_back(absl::StrFormat(
        "Call paths under %g%% each are drawn as [other]: %.1f%% in all. Narrow the selection to "
        "see them.",
        100 * kLeastDrawnShare, folded));
  }
  if (unnamed >= kLeastPercent) {
    notices.push_back(absl::StrFormat(
        "%.1f%% is in code with no symbols. The Hosts page lists the binaries to upload.",
        unnamed));
  }
  return notices;
}

// Their offsets mean nothing in another build, so each would look like a change.
void JoinUnnamed(Profile& profile) {
  for (Frame& frame : profile.frames) {
    SharedText& name = frame.locations[0].function;
    const std::string& binary = profile.binaries[frame.binary].path;
    if (IsUnnamed(name, binary)) name = NameOfUnnamed(binary);
  }
}

absl::StatusOr<std::string> TopTableCsv(const Call& call, const Selection& selection) {
  ASSIGN_OR_RETURN(const Rows top,
                   call.engine().TopFunctions(selection, {.limit = 1'000'000}, call.stop));
  SqlResult table = {.columns = {{"function"}, {"binary"}, {"unit"}}};
  for (const char* name : {"self", "total", "self_samples", "total_samples"})
    table.columns.push_back({name, SqlResult::Type::kNumber});
  for (const Row& row : top.rows) {
    table.rows.push_back({row.keys[0], row.keys[1], top.unit,
                          absl::StrFormat("%.0f", row.self.value),
                          absl::StrFormat("%.0f", row.total.value), absl::StrCat(row.self.samples),
                          absl::StrCat(row.total.samples)});
  }
  return FormatCsv(table);
}

absl::StatusOr<std::string> FoldedText(const Call& call, const Profile& profile) {
  std::string text;
  RETURN_IF_ERROR(WriteFolded(profile, [&](absl::string_view piece) {
    absl::StrAppend(&text, piece);
    if (call.stop.stop_requested()) return absl::CancelledError("cancelled");
    if (text.size() <= kMaxFoldedBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("the folded stacks are over ",
                                                     FormatBytes(kMaxFoldedBytes),
                                                     ": narrow the selection, or take pprof"));
  }));
  return text;
}

}  // namespace

Reply GetGraph(const Call& call) {
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  ASSIGN_OR_RETURN(SelectedProfile selected, ProfileToDraw(call, selection));
  GraphInput input = {.profile = &selected.profile, .notices = NoticesOf(selected)};
  SelectedProfile baseline;
  if (call.request.Parameter("compare") == "1") {
    ASSIGN_OR_RETURN(const Selection before, call.Selected("base_"));
    ASSIGN_OR_RETURN(baseline, ProfileToDraw(call, before));
    input.baseline = &baseline.profile;
    for (const std::string& notice : NoticesOf(baseline))
      input.notices.push_back("Baseline: " + notice);
    JoinUnnamed(baseline.profile);
    JoinUnnamed(selected.profile);
  }
  HttpResponse response = Content(api::kBinaryType, EncodeGraphData(input));
  if (std::max(selected.all.samples, baseline.all.samples) > kMaxSamplesDrawnWhole)
    response.headers.emplace_back("Wideprof-Pruned", "1");
  return response;
}

Reply GetDownload(const Call& call) {
  ASSIGN_OR_RETURN(const Selection selection, call.Selected());
  const std::string format = absl::AsciiStrToLower(call.request.Parameter("format"));
  if (format == "csv") {
    ASSIGN_OR_RETURN(std::string csv, TopTableCsv(call, selection));
    return Attachment("functions.csv", kCsvType, std::move(csv));
  }
  if (format != "pprof" && format != "folded")
    return absl::InvalidArgumentError("format takes pprof, folded or csv");
  while (!call.site.download_turns.try_acquire_for(std::chrono::milliseconds(20))) {
    if (call.stop.stop_requested()) return absl::CancelledError("cancelled");
  }
  const absl::Cleanup release = [&] { call.site.download_turns.release(); };
  ASSIGN_OR_RETURN(const uint64_t samples, CountSamples(call, selection));
  const ProfileOptions options = samples <= kMaxSamplesDownloadedWhole
                                     ? ProfileOptions{.lines = format == "pprof"}
                                     : ProfileOptions{.min_share = kLeastDownloadedShare};
  ASSIGN_OR_RETURN(const SelectedProfile selected,
                   call.engine().ProfileOf(selection, options, call.stop));
  if (format == "pprof")
    return Attachment("profile.pb.gz", api::kBinaryType, WritePprof(selected.profile));
  ASSIGN_OR_RETURN(std::string text, FoldedText(call, selected.profile));
  return Attachment("profile.folded", api::kTextType, std::move(text));
}

}  // namespace wideprof::fleet
