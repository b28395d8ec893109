// What --json prints; docs/reports.md lists the keys. They share a file because the JSON library is
// slow to compile.
#pragma once

#include <string>

#include "absl/types/span.h"
#include "userspace/analysis/annotation.h"
#include "userspace/analysis/call_graph.h"
#include "userspace/analysis/diff.h"
#include "userspace/analysis/summary.h"
#include "userspace/analysis/top_table.h"
#include "userspace/cli/profile_input.h"

namespace wideprof {

std::string InfoJson(const LoadedProfile& loaded, const Summary& summary);

std::string ReportJson(const LoadedProfile& loaded, const Summary& summary,
                       const std::vector<Ratio>& overall, absl::string_view by,
                       absl::Span<const TopRow> rows);

std::string CallersJson(const Event& event, const Summary& summary, const Neighbours& neighbours);

// The profiles have only the samples of their events.
std::string DiffJson(const LoadedProfile& before, const LoadedProfile& after, absl::string_view by,
                     absl::Span<const DiffRow> rows);

// `sources` has the lines of each file, or none.
std::string AnnotationJson(const LoadedProfile& loaded, uint64_t whole, absl::string_view function,
                           const std::vector<AnnotatedFile>& files,
                           const std::vector<std::vector<std::string>>& sources);

}  // namespace wideprof
