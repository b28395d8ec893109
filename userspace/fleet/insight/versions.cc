#include "userspace/fleet/insight/versions.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "userspace/fleet/query/scan.h"

namespace wideprof::fleet {
namespace {

struct Use {
  Amount amount;
  double sum_of_times_us = 0;
};

// Keys: service, process and version. A row's time is its samples' mean.
absl::StatusOr<Rows> FindUses(const Query& query) {
  Rows result;
  std::map<std::pair<Application, std::string>, Use> uses;
  RETURN_IF_ERROR(ShardScan::ForEach(query, false, result.unit, [&](const ShardScan& scan) {
    const std::vector<Source>& sources = scan.dictionary().sources;
    std::vector<Use*> of_source(sources.size());
    return scan.Read({.grain = Grain::kSamples, .time = true}, [&](const SelectedRows& in) {
      for (const uint16_t row : in.rows) {
        const Source& source = sources[in.source[row]];
        Use*& use = of_source[in.source[row]];
        if (use == nullptr) use = &uses[{Application::Of(source), source.values[kVersion]}];
        use->amount += in.AmountAt(row);
        use->sum_of_times_us += static_cast<double>(in.time_us[row]) * in.count[row];
      }
    });
  }));
  for (const auto& [key, use] : uses) {
    if (key.second.empty() || use.amount.samples == 0) continue;
    // Whole seconds, so that rounding does not order versions that ran at the same times.
    const int64_t seconds = std::llround(use.sum_of_times_us / use.amount.samples / 1e6);
    result.rows.push_back({{key.first.service, key.first.process, key.second},
                           seconds * kSecondNs,
                           use.amount,
                           use.amount});
  }
  result.distinct = result.rows.size();
  return result;
}

}  // namespace

Application Application::Of(const Source& source) {
  const auto label = source.labels.find("version");
  const bool is_labelled = label != source.labels.end() && !label->second.empty();
  return {source.values[kService], is_labelled ? "" : source.values[kProcess]};
}

Selection Application::Narrow(Selection selection, const std::string& version) const {
  selection.filters.push_back({"service", {service}});
  selection.filters.push_back({"version", {version}});
  if (!process.empty()) selection.filters.push_back({"process", {process}});
  return selection;
}

std::string Application::Name() const {
  return process.empty() || process == service ? service
                                               : absl::StrCat(service, " (", process, ")");
}

absl::StatusOr<std::vector<VersionHistory>> FindVersions(Engine& engine, const Selection& selection,
                                                         const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Rows uses, engine.Find(selection, "versions", FindUses, stop));
  std::ranges::stable_sort(uses.rows, {}, &Row::time_unix_ns);
  std::map<Application, VersionHistory> of_application;
  for (const Row& use : uses.rows) {
    const Application application = {use.keys[0], use.keys[1]};
    VersionHistory& history = of_application[application];
    history.application = application;
    history.value += use.self.value;
    history.versions.push_back(use.keys[2]);
  }
  std::vector<VersionHistory> histories;
  for (auto& [application, history] : of_application) {
    if (history.versions.size() > 1) histories.push_back(std::move(history));
  }
  std::ranges::stable_sort(histories, std::greater(), &VersionHistory::value);
  return histories;
}

}  // namespace wideprof::fleet
