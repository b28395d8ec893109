#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/function_changes.h"
#include "userspace/fleet/insight/question.h"
#include "userspace/fleet/insight/versions.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;

constexpr size_t kMaxListed = 8;

struct Release {
  Application application;
  std::array<std::string, 2> versions;  // old and new
};

// A version that is not given is the other's neighbour; with neither, they are the last two.
std::optional<Release> ReleaseOf(const VersionHistory& history, const QuestionOptions& options) {
  const std::vector<std::string>& all = history.versions;
  const auto find = [&](const std::string& version) {
    return static_cast<size_t>(std::ranges::find(all, version) - all.begin());
  };
  size_t after = options.new_version.empty() ? all.size() - 1 : find(options.new_version);
  const size_t before = options.old_version.empty() ? after - 1 : find(options.old_version);
  if (options.new_version.empty()) after = before + 1;
  if (std::max(before, after) >= all.size()) return std::nullopt;
  return Release{history.application, {all[before], all[after]}};
}

std::string List(std::vector<std::string> items) {
  if (items.size() > kMaxListed) {
    items.resize(kMaxListed);
    items.emplace_back("...");
  }
  return absl::StrJoin(items, ", ");
}

absl::Status NoRelease(const std::vector<VersionHistory>& histories) {
  if (histories.empty()) {
    return absl::NotFoundError(
        "no service has samples of two versions: widen the selection, or label dumps with version");
  }
  std::vector<std::string> known;
  known.reserve(histories.size());
  for (const VersionHistory& history : histories) {
    known.push_back(
        absl::StrCat(history.application.Name(), " has [", List(history.versions), "]"));
  }
  return absl::NotFoundError("no service has that pair of versions: " + List(known));
}

absl::Status Compare(const Question& question, const Release& release, Answer& answer) {
  std::array<Rows, 2> tops;
  std::array<Whole, 2> wholes;
  for (const int side : {0, 1}) {
    const Selection selection =
        release.application.Narrow(question.selection, release.versions[side]);
    ASSIGN_OR_RETURN(tops[side],
                     question.engine.TopFunctions(selection, {SIZE_MAX}, question.stop));
    ASSIGN_OR_RETURN(wholes[side], Whole::Of(question, selection, tops[side].all));
  }
  const bool by_total = question.options.by_total;
  size_t significant = 0;
  for (const FunctionChange& change : CompareFunctions(tops, wholes, by_total)) {
    const auto& [before, after] = change.sides;
    const ShareChange& share = by_total ? change.total : change.self;
    const auto samples = [&](const Row& row) { return (by_total ? row.total : row.self).samples; };
    if (samples(before) + samples(after) == 0 || (by_total && change.is_unnamed)) continue;
    significant += share.significant();
    answer.rows.push_back({share.change(), share.noise, share.significant(), share.before,
                           share.after, samples(before), samples(after), after.keys[0],
                           after.keys[1]});
  }
  answer.summary = absl::StrCat(release.application.Name(), " from ", release.versions[0], " (",
                                DescribeSamples(tops[0].all, question.selection), ") to ",
                                release.versions[1], " (", FormatCount(tops[1].all.samples),
                                "): ", FormatCountOf(significant, "function"), " of ",
                                FormatCount(answer.rows.size()), " changed by more than noise");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Answer> AskChanges(const Question& question) {
  ASSIGN_OR_RETURN(const std::vector<VersionHistory> histories,
                   FindVersions(question.engine, question.selection, question.stop));
  std::optional<Release> chosen;
  std::vector<std::string> others;
  for (const VersionHistory& history : histories) {
    const std::optional<Release> release = ReleaseOf(history, question.options);
    if (release && chosen) others.push_back(history.application.Name());
    if (!chosen) chosen = release;
  }
  if (!chosen) return NoRelease(histories);
  Answer answer = {.columns = {{"change", kChange},
                               {"noise", kShare},
                               {"significant", kYesNo},
                               {"old", kShare},
                               {"new", kShare},
                               {"old_samples", kCount},
                               {"new_samples", kCount},
                               {"function"},
                               {"binary"}}};
  RETURN_IF_ERROR(Compare(question, *chosen, answer));
  if (!others.empty()) {
    answer.notices.push_back("--where service=NAME compares another: " + List(others));
  }
  return answer;
}

}  // namespace wideprof::fleet
