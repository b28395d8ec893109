#include "userspace/fleet/insight/named_queries.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace wideprof::fleet {
namespace {

using enum NamedQuery::Option;

constexpr NamedQuery kQueries[] = {
    {"processes", "The hottest processes, or values of --by DIMENSION", AskProcesses, kBy},
    {"functions", "The hottest functions", AskFunctions, kTotal},
    {"lines", "The hottest source lines", AskLines, kTotal},
    {"changes", "What changed between two versions of a service", AskChanges, kTotal | kVersions},
    {"cpi", "Cycles per instruction of each service on each platform", AskCpi},
    {"shared-code", "The cost of allocation, memmove, RPC and the like", AskSharedCode, kBy},
    {"locks", "The code that waits longest for locks", AskCallSites, kBy, "locks"},
    {"memory", "The code that takes the most memory", AskCallSites, kBy, "memory"},
};

}  // namespace

absl::StatusOr<Answer> NamedQuery::Ask(Question question) const {
  const QuestionOptions& given = question.options;
  for (const auto& [option, flag, is_given] : {std::tuple(kTotal, "--total", given.by_total),
                                               {kBy, "--by", !given.by.empty()},
                                               {kVersions, "--old", !given.old_version.empty()},
                                               {kVersions, "--new", !given.new_version.empty()}}) {
    if (is_given && (options & option) == 0) {
      return absl::InvalidArgumentError(absl::StrCat("the query ", name, " takes no ", flag));
    }
  }
  if (event != nullptr && question.selection.event == "cpu") question.selection.event = event;
  ASSIGN_OR_RETURN(Answer result, answer(question));
  result.Cut(given.limit);
  return result;
}

absl::Span<const NamedQuery> NamedQueries() { return kQueries; }

absl::StatusOr<const NamedQuery*> FindNamedQuery(absl::string_view name) {
  for (const NamedQuery& query : kQueries) {
    if (absl::EqualsIgnoreCase(query.name, absl::StrReplaceAll(name, {{"_", "-"}}))) return &query;
  }
  const auto add = [](std::string* text, const NamedQuery& query) { *text += query.name; };
  return absl::InvalidArgumentError(absl::StrCat("there is no query \"", name,
                                                 "\". Give SQL, or one of ",
                                                 absl::StrJoin(kQueries, ", ", add)));
}

}  // namespace wideprof::fleet
