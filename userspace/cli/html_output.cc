#include "userspace/cli/html_output.h"

#include "absl/strings/str_cat.h"
#include "exporters/html/html.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

void AddNotices(absl::string_view prefix, const LoadedProfile& loaded, GraphInput& graph) {
  for (const std::vector<std::string>& notices : {loaded.notices, DescribeGaps(loaded.profile)}) {
    for (const std::string& notice : notices) graph.notices.push_back(absl::StrCat(prefix, notice));
  }
}

}  // namespace

absl::Status ExportHtml(const LoadedProfile& loaded, WritePiece write) {
  const ProfileHeader& header = loaded.profile.header;
  const std::string what =
      loaded.file_count > 1 ? FormatCountOf(loaded.file_count, "file") : header.target;
  GraphInput graph = {
      .profile = &loaded.profile,
      .title = header.host.name.empty() ? what : absl::StrCat(header.host.name, ": ", what)};
  if (header.start_unix_ns != 0) {
    graph.subtitle = absl::StrCat(FormatDurationNs(loaded.profile.totals.duration_ns), " from ",
                                  FormatLocalTime(header.start_unix_ns));
  }
  AddNotices("", loaded, graph);
  return WriteHtml(graph, write);
}

absl::Status WriteHtmlDiff(const LoadedProfile& before, const LoadedProfile& after,
                           const std::vector<std::string>& paths, WritePiece write) {
  GraphInput graph = {.profile = &after.profile,
                      .baseline = &before.profile,
                      .title = absl::StrCat(BaseName(paths[0]), " → ", BaseName(paths[1]))};
  AddNotices("before: ", before, graph);
  AddNotices("after: ", after, graph);
  return WriteHtml(graph, write);
}

}  // namespace wideprof
