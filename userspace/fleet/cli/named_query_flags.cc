#include "userspace/fleet/cli/named_query_flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/cli/text_table.h"
#include "userspace/fleet/cli/answer_output.h"
#include "userspace/fleet/insight/named_queries.h"

namespace wideprof::fleet {

bool IsQueryName(absl::string_view text) {
  return text != "-" && std::ranges::all_of(text, [](char letter) {
           return absl::ascii_isalnum(letter) || letter == '-' || letter == '_';
         });
}

std::string ListNamedQueries() {
  return absl::StrJoin(NamedQueries(), "\n", [](std::string* text, const NamedQuery& query) {
    absl::StrAppendFormat(text, "  %-12s %s", query.name, query.summary);
  });
}

std::vector<Flag> NamedQueryFlags::FlagsAnd(std::vector<Flag> own) {
  const std::vector<Flag> flags = selection_.FlagsAnd({
      {"-n", "N", "Rows of a named query, or \"all\"", &limit_},
      {"--total", "", "Count a function or line with what it calls", &by_total_},
      {"--by", "DIMENSION", "A row for each service, host, label:KEY or the like", &by_},
      {"--old", "VERSION", "For changes (default: the one before --new)", &old_version_},
      {"--new", "VERSION", "For changes (default: the latest, or the one after --old)",
       &new_version_},
  });
  own.insert(own.end(), flags.begin(), flags.end());
  return own;
}

absl::StatusOr<int> NamedQueryFlags::Run(absl::string_view name, const std::string& store,
                                         bool use_cache, absl::string_view format) const {
  ASSIGN_OR_RETURN(const NamedQuery* query, FindNamedQuery(name));
  ASSIGN_OR_RETURN(const Selection selection, selection_.Parse());
  ASSIGN_OR_RETURN(const size_t limit, ParseRowLimit(limit_));
  ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
  ASSIGN_OR_RETURN(const auto engine, Engine::Open(store, use_cache));
  const QuestionOptions options = {limit, by_total_, by_, old_version_, new_version_};
  ASSIGN_OR_RETURN(const Answer answer, query->Ask({*engine, *runner, selection, options}));
  ASSIGN_OR_RETURN(const std::string text, PresentAnswer(answer, format));
  return PrintResult(text);
}

absl::Status NamedQueryFlags::CheckUnused() const {
  if (*this == NamedQueryFlags()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "filters, times, -n and the like are for named queries: in SQL, write WHERE or LIMIT");
}

}  // namespace wideprof::fleet
