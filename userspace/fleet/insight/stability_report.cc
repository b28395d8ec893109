#include "userspace/fleet/insight/stability_report.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/profile_groups.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;
using Cells = std::vector<Answer::Cell>;

// The shortest that gives at most 48 periods.
int64_t StepFor(const Query& query) {
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (const StoreFile* file : query.snapshot.FilesOf(Table::kSamples)) {
    if (!Overlaps(*file, query.selection)) continue;
    first = std::min(first, std::max(file->first * 1000, query.selection.from_unix_ns));
    last = std::max(last, std::min(file->last * 1000, query.selection.to_unix_ns));
  }
  for (const int64_t minutes : {1, 10, 60}) {
    if (last - first < 48 * minutes * 60 * kSecondNs) return minutes * 60 * kSecondNs;
  }
  return kDayNs;
}

// Follows `keys` with how far y is from x. Both are absent if either has no samples.
Cells WithDistance(Cells keys, const SampledShares& x, const SampledShares& y) {
  if (x.samples > 0 && y.samples > 0) {
    keys.insert(keys.end(), {ManhattanDistance(x.shares, y.shares), DistanceByChance(x, y)});
  } else {
    keys.resize(keys.size() + 2);
  }
  return keys;
}

Answer DistanceTable(std::vector<Answer::Column> keys, std::string summary) {
  keys.insert(keys.end(), {{"distance", kReal}, {"by_chance", kReal}});
  return {.columns = std::move(keys), .summary = std::move(summary)};
}

// A profile of few samples is far from anything, so what counts is the distance beyond chance.
void SortOddestFirst(Answer& distances) {
  std::ranges::stable_sort(distances.rows, std::greater(), [](const Cells& row) {
    const auto from_end = [&](size_t i) { return std::get<0>(row[row.size() - i]).value_or(0); };
    return from_end(2) - 2 * from_end(1);
  });
}

class Report {
 public:
  Report(const Question& question, const StabilityOptions& options, ProfileGroups groups)
      : question_(question), options_(options), groups_(std::move(groups)) {}

  absl::StatusOr<Answer> PartOf(absl::string_view name) const {
    if (name == "entropy") return Entropy();
    if (name == "days") return Days();
    if (name == "hosts") return Hosts();
    if (name == "versions") return Versions();
    return Law();
  }

 private:
  Answer Entropy() const {
    Answer answer = DistanceTable(
        {{"time"}, {"samples", kCount}, {"service_bits", kReal}, {"function_bits", kReal}},
        absl::StrFormat("Entropy of each period, and its distance from the rest; all %s have %.2f "
                        "bits by function",
                        DescribeSamples(groups_.whole.all, question_.selection),
                        groups_.whole.Entropy()));
    const std::vector<int32_t> top = groups_.whole.Top(options_.top);
    for (const auto& [start_ns, period] : groups_.periods) {
      std::vector<double> services;
      services.reserve(period.services.size());
      for (const auto& [service, value] : period.services) services.push_back(value);
      const FlatProfile& own = period.functions;
      answer.rows.push_back(
          WithDistance({FormatUtc(start_ns), own.all.samples, EntropyBits(services), own.Entropy()},
                       groups_.whole.SharesWithout(own, top), own.SharesOf(top)));
    }
    return answer;
  }

  Cells Between(Cells keys, const FlatProfile& before, const FlatProfile& after) const {
    const std::vector<int32_t> top = before.Top(options_.top);
    keys.insert(keys.end(), {before.all.samples, after.all.samples});
    return WithDistance(std::move(keys), before.SharesOf(top), after.SharesOf(top));
  }

  Answer Days() const {
    Answer answer =
        DistanceTable({{"old"}, {"new"}, {"old_samples", kCount}, {"new_samples", kCount}},
                      "Distance of each day from the one before");
    const auto date = [](int64_t unix_ns) { return FormatUtc(unix_ns).substr(0, 10); };
    const std::pair<const int64_t, FlatProfile>* before = nullptr;
    for (const auto& day : groups_.days) {
      if (before != nullptr) {
        answer.rows.push_back(
            Between({date(before->first), date(day.first)}, before->second, day.second));
      }
      before = &day;
    }
    if (answer.rows.empty()) answer.summary += ": there are no two days";
    return answer;
  }

  Answer Hosts() const {
    Answer answer = DistanceTable({{"service"}, {"host"}, {"samples", kCount}},
                                  "Distance of each host from the others of its service");
    for (const auto& [service, hosts] : groups_.hosts_of_service) {
      if (hosts.size() < 2) continue;
      FlatProfile all;
      for (const auto& [host, own] : hosts) all += own;
      const std::vector<int32_t> top = all.Top(options_.top);
      for (const auto& [host, own] : hosts) {
        answer.rows.push_back(WithDistance({service, host, own.all.samples},
                                           all.SharesWithout(own, top), own.SharesOf(top)));
      }
    }
    SortOddestFirst(answer);
    answer.summary += answer.rows.empty() ? ": no service has two hosts" : ", the oddest first";
    answer.Cut(question_.options.limit);
    return answer;
  }

  absl::StatusOr<Answer> Versions() const {
    Answer answer = DistanceTable(
        {{"service"}, {"old"}, {"new"}, {"old_samples", kCount}, {"new_samples", kCount}},
        "Distance of each version from the one before");
    ASSIGN_OR_RETURN(const std::vector<VersionHistory> histories,
                     FindVersions(question_.engine, question_.selection, question_.stop));
    for (const auto& [application, value, versions] : histories) {
      for (size_t i = 1; i < versions.size(); ++i) {
        const auto before = groups_.versions.find({application, versions[i - 1]});
        const auto after = groups_.versions.find({application, versions[i]});
        // It may have been ingested a moment ago.
        if (before == groups_.versions.end() || after == groups_.versions.end()) continue;
        answer.rows.push_back(Between({application.Name(), versions[i - 1], versions[i]},
                                      before->second, after->second));
      }
    }
    SortOddestFirst(answer);
    answer.summary += answer.rows.empty() ? ": no service has two versions" : ", the oddest first";
    answer.Cut(question_.options.limit);
    return answer;
  }

  Answer Law() const {
    Answer answer = {.columns = {{"samples", kCount},
                                 {"distance", kReal},
                                 {"fitted", kReal},
                                 {"c", kReal},
                                 {"exponent", kReal},
                                 {"samples_needed", kCount}},
                     .summary = "There are too few samples or functions to fit C / sqrt(N)"};
    const SampledShares whole = groups_.whole.SharesOf(groups_.whole.Top(options_.top));
    const std::optional<SamplingLaw> law = MeasureSamplingLaw(whole);
    if (!law) return answer;
    // Samples of unequal weight count for less than their number.
    const double needed =
        law->SamplesFor(options_.error) * groups_.whole.all.samples / whole.samples;
    for (const auto& [samples, distance] : law->points) {
      answer.rows.push_back(
          {samples, distance, law->DistanceAt(samples), law->c, law->exponent, needed});
    }
    answer.summary = absl::StrFormat(
        "Distance of N random samples from the whole is %.3g / sqrt(N): these %s are within about "
        "%.2g of the truth, and %g takes %s",
        law->c, FormatCountOf(groups_.whole.all.samples, "sample"), law->DistanceAt(whole.samples),
        options_.error, FormatCount(std::llround(std::min(needed, 9e18))));
    return answer;
  }

  const Question& question_;
  const StabilityOptions& options_;
  const ProfileGroups groups_;
};

absl::StatusOr<Answer> CheckCpi(const Question& question) {
  ASSIGN_OR_RETURN(Answer answer, AskCpi(question));
  const size_t cpi =
      std::ranges::find(answer.columns, "cpi", &Answer::Column::name) - answer.columns.begin();
  std::erase_if(answer.rows, [&](const Cells& row) { return !std::get<0>(row[cpi]); });
  answer.summary = "How much CPI varies between windows";
  if (answer.rows.empty()) {
    answer.summary += ": it is unavailable";
  } else {
    answer.notices.clear();
  }
  answer.Cut(question.options.limit);
  return answer;
}

}  // namespace

absl::StatusOr<std::vector<Answer>> ReportStability(const Question& question,
                                                    const std::vector<std::string>& parts,
                                                    const StabilityOptions& options) {
  for (const std::string& part : parts) {
    if (std::ranges::count(kStabilityParts, part) != 0) continue;
    return absl::InvalidArgumentError(absl::StrCat("there is no part \"", part, "\". There are ",
                                                   absl::StrJoin(kStabilityParts, ", ")));
  }
  std::optional<Report> report;
  const auto gather = [&](const Query& query) -> absl::Status {
    ASSIGN_OR_RETURN(ProfileGroups groups,
                     ProfileGroups::Of(query, options.step_ns ? options.step_ns : StepFor(query)));
    if (groups.whole.all.samples == 0) {
      ASSIGN_OR_RETURN(const std::string why, ExplainNoSamples(question.engine, query.selection));
      return absl::NotFoundError(why);
    }
    report.emplace(question, options, std::move(groups));
    return absl::OkStatus();
  };
  std::vector<Answer> answers;
  for (const std::string& part : parts) {
    if (part == "cpi" || part == "accounting") {
      ASSIGN_OR_RETURN(answers.emplace_back(),
                       part == "cpi" ? CheckCpi(question) : CheckAccounting(question));
      continue;
    }
    if (!report) RETURN_IF_ERROR(question.engine.Scan(question.selection, gather, question.stop));
    ASSIGN_OR_RETURN(answers.emplace_back(), report->PartOf(part));
  }
  return answers;
}

}  // namespace wideprof::fleet
