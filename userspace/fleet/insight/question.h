// What the named queries take and share. Each is in the file of its name.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "userspace/analysis/diff.h"
#include "userspace/fleet/insight/answer.h"
#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {

struct QuestionOptions {
  size_t limit = 20;  // of rows
  // A query refuses those of the following that it has no use for.
  bool by_total = false;  // with what a function calls
  std::string by;         // a dimension
  std::string old_version;
  std::string new_version;
};

struct Question {
  Engine& engine;
  JobRunner& runner;
  Selection selection;
  QuestionOptions options;
  std::stop_token stop;
};

// In hottest.cc.
absl::StatusOr<Answer> AskProcesses(const Question& question);
absl::StatusOr<Answer> AskFunctions(const Question& question);
absl::StatusOr<Answer> AskLines(const Question& question);

absl::StatusOr<Answer> AskChanges(const Question& question);
absl::StatusOr<Answer> AskCpi(const Question& question);
absl::StatusOr<Answer> AskSharedCode(const Question& question);
// For locks and memory: the code that called into the lock or the allocator.
absl::StatusOr<Answer> AskCallSites(const Question& question);

// What the samples of `amount` add to the variance of a sum, if they are alike.
inline double SquaresOf(const Amount& amount) {
  return amount.samples == 0 ? 0 : amount.value * amount.value / amount.samples;
}

// A selection's samples. They weigh unequally where hosts differ in rate or in their chance of
// being picked, and then say less than their number suggests.
class Whole {
 public:
  static absl::StatusOr<Whole> Of(const Question& question, const Selection& selection,
                                  const Amount& all);

  Part PartOf(const Amount& some) const;
  double ShareOf(const Amount& some) const { return all_.value > 0 ? some.value / all_.value : 0; }
  double ErrorOf(const Amount& some) const { return ErrorOfShare(PartOf(some)); }

 private:
  Amount all_;
  double inflation_ = 1;  // of the variance
};

// "1,234 samples of cpu".
std::string DescribeSamples(const Amount& all, const Selection& selection);

// Why a selection has no samples, and the cure.
absl::StatusOr<std::string> ExplainNoSamples(Engine& engine, const Selection& selection);

// Sets the answer's unit and summary from `rows`, and says why if there are no samples.
absl::Status Describe(const Question& question, const Rows& rows, Answer& answer);

}  // namespace wideprof::fleet
