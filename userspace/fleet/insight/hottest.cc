#include "absl/strings/numbers.h"
#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;

// `keys` are the columns for the rows' keys.
absl::StatusOr<Answer> Tabulate(const Question& question, const Rows& top,
                                const std::vector<Answer::Column>& keys, bool has_totals) {
  ASSIGN_OR_RETURN(const Whole whole, Whole::Of(question, question.selection, top.all));
  Answer answer = {.columns = {{"share", kShare}, {"error", kShare}},
                   .rows_left_out = top.distinct - top.rows.size()};
  if (has_totals) answer.columns.push_back({question.options.by_total ? "self" : "total", kShare});
  answer.columns.insert(answer.columns.end(), {{"value", kValue}, {"samples", kCount}});
  answer.columns.insert(answer.columns.end(), keys.begin(), keys.end());
  for (const Row& row : top.rows) {
    const Amount& ranked = question.options.by_total ? row.total : row.self;
    const Amount& other = question.options.by_total ? row.self : row.total;
    std::vector<Answer::Cell>& cells = answer.rows.emplace_back();
    cells = {whole.ShareOf(ranked), whole.ErrorOf(ranked)};
    if (has_totals) cells.emplace_back(whole.ShareOf(other));
    cells.insert(cells.end(), {ranked.value, ranked.samples});
    for (size_t i = 0; i < keys.size(); ++i) {
      if (uint32_t line = 0; keys[i].kind == kText) {
        cells.emplace_back(row.keys[i]);
      } else if (absl::SimpleAtoi(row.keys[i], &line) && line != 0) {
        cells.emplace_back(line);
      } else {
        cells.emplace_back();
      }
    }
  }
  RETURN_IF_ERROR(Describe(question, top, answer));
  return answer;
}

TopOptions TopOptionsOf(const Question& question) {
  return {question.options.limit, question.options.by_total};
}

}  // namespace

absl::StatusOr<Answer> AskProcesses(const Question& question) {
  std::vector<std::string> dimensions = {"process", "service"};
  if (!question.options.by.empty()) dimensions = {question.options.by};
  ASSIGN_OR_RETURN(const Rows top,
                   question.engine.Totals(question.selection,
                                          {dimensions, 0, question.options.limit}, question.stop));
  std::vector<Answer::Column> keys;
  keys.reserve(dimensions.size());
  for (const std::string& dimension : dimensions) keys.push_back({dimension});
  return Tabulate(question, top, keys, false);
}

absl::StatusOr<Answer> AskFunctions(const Question& question) {
  ASSIGN_OR_RETURN(const Rows top, question.engine.TopFunctions(
                                       question.selection, TopOptionsOf(question), question.stop));
  return Tabulate(question, top, {{"function"}, {"binary"}}, true);
}

absl::StatusOr<Answer> AskLines(const Question& question) {
  ASSIGN_OR_RETURN(const Rows top, question.engine.TopLines(question.selection,
                                                            TopOptionsOf(question), question.stop));
  return Tabulate(question, top,
                  {{"function"}, {"binary"}, {"file"}, {"line", kCount}, {"build_id"}}, true);
}

}  // namespace wideprof::fleet
