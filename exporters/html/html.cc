#include "exporters/html/html.h"

#include <deque>
#include <future>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "exporters/encoding/gzip.h"
#include "exporters/html/page.h"
#include "userspace/analysis/summary.h"
#include "userspace/base/units.h"

namespace wideprof {
namespace {

// Parts are compressed on all cores, and each stays far below a browser's limit on a string.
constexpr size_t kPartBytes = 2 << 20;

std::string DataElement(absl::string_view part) {
  return absl::StrCat("<script class=graph-data type=application/gzip>",
                      absl::Base64Escape(Gzip(part)), "</script>\n");
}

std::string Percent(uint64_t part, uint64_t whole) {
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.05 ? "under 0.1%" : absl::StrFormat("%.1f%%", percent);
}

}  // namespace

absl::Status WriteHtml(const GraphInput& input,
                       absl::FunctionRef<absl::Status(absl::string_view)> write) {
  const std::string data = EncodeGraphData(input);
  RETURN_IF_ERROR(write(WebPage(ExportBundle(), "'none'")));
  std::deque<std::future<std::string>> parts;
  for (size_t at = 0; at < data.size() || !parts.empty(); parts.pop_front()) {
    for (; at < data.size() && parts.size() <= std::thread::hardware_concurrency();
         at += kPartBytes) {
      parts.push_back(std::async(DataElement, absl::string_view(data).substr(at, kPartBytes)));
    }
    RETURN_IF_ERROR(write(parts.front().get()));
  }
  return absl::OkStatus();
}

std::vector<std::string> DescribeGaps(const Profile& profile) {
  std::vector<std::string> notices;
  const Summary summary = Summarize(profile, "");
  for (size_t i = 0; i < summary.events.size(); ++i) {
    const EventSummary& event = summary.events[i];
    if (event.lost == 0) continue;
    const std::string reasons = absl::StrJoin(
        profile.totals.unsampled[i].lost, ", ", [](std::string* text, const auto& loss) {
          *text += absl::StrReplaceAll(loss.first, {{"_", " "}});
        });
    notices.push_back(absl::StrCat("lost ", Percent(event.lost, event.lost + event.samples),
                                   " of the ", profile.header.events[i].name, " samples (",
                                   FormatCount(event.lost), "): ", reasons));
  }
  const auto describe = [&](uint64_t stacks, absl::string_view mark) {
    if (stacks == 0) return;
    notices.push_back(absl::StrCat("outer frames are missing from ",
                                   Percent(stacks, summary.chosen.samples),
                                   " of the stacks, which stand under ", mark));
  };
  describe(summary.BrokenStacks(), "[broken]");
  describe(summary.StacksThatEnd(StackEnd::kTruncated), "[truncated]");
  return notices;
}

}  // namespace wideprof
