// wideprof-fleet stability: how far to trust the store's profiles.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "userspace/base/units.h"
#include "userspace/cli/text_table.h"
#include "userspace/fleet/cli/answer_output.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/sql_output.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/insight/stability_report.h"

namespace wideprof::fleet {
namespace {

class StabilityCommand : public Command {
 public:
  std::string Name() const override { return "stability"; }
  std::string Summary() const override { return "Say how far the store's profiles can be trusted"; }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd(selection_.FlagsAnd({
        {"PART", "", absl::StrCat("Only some of ", absl::StrJoin(kStabilityParts, ", ")), &parts_},
        {"--format", "FORMAT", "table, csv or json", &format_},
        {"--step", "DURATION", "The periods of the entropy (default: to suit the range)", &step_},
        {"--top", "K", "How many functions a distance is over", &top_},
        {"--error", "DISTANCE", "Give the samples needed for this distance", &error_},
        {"-n", "N", "Rows of hosts, versions and services, or \"all\"", &limit_},
    }));
  }

  absl::StatusOr<int> Run() override {
    RETURN_IF_ERROR(store_.Load().status());
    RETURN_IF_ERROR(FindSqlFormatter(format_).status());
    ASSIGN_OR_RETURN(const Selection selection, selection_.Parse());
    ASSIGN_OR_RETURN(const size_t limit, ParseRowLimit(limit_));
    ASSIGN_OR_RETURN(const StabilityOptions options, ParseOptions());
    if (absl::EqualsIgnoreCase(format_, "csv") && parts_.size() != 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("CSV holds one table: name one of ", absl::StrJoin(kStabilityParts, ", ")));
    }
    if (parts_.empty()) parts_.assign(kStabilityParts.begin(), kStabilityParts.end());
    for (std::string& part : parts_) absl::AsciiStrToLower(&part);
    ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto engine, Engine::Open(store_.folder()));
    ASSIGN_OR_RETURN(const std::vector<Answer> answers,
                     ReportStability({*engine, *runner, selection, {limit}}, parts_, options));
    const bool is_json = absl::EqualsIgnoreCase(format_, "json");
    std::vector<std::string> texts;
    for (size_t i = 0; i < answers.size(); ++i) {
      ASSIGN_OR_RETURN(const std::string text, PresentAnswer(answers[i], format_));
      texts.push_back(is_json ? absl::StrCat("\"", parts_[i], "\": ", absl::StripSuffix(text, "\n"))
                              : text);
    }
    return PrintResult(is_json ? absl::StrCat("{", absl::StrJoin(texts, ",\n"), "}\n")
                               : absl::StrJoin(texts, "\n"));
  }

 private:
  absl::StatusOr<StabilityOptions> ParseOptions() const {
    StabilityOptions options;
    if (!step_.empty()) {
      ASSIGN_OR_RETURN(options.step_ns, ParseDurationNs(step_, kSecondNs));
      if (options.step_ns < kSecondNs) {
        return absl::InvalidArgumentError("--step must be a second or more");
      }
    }
    if (!absl::SimpleAtoi(top_, &options.top) || options.top == 0 || options.top > 10'000) {
      return absl::InvalidArgumentError(
          absl::StrCat("--top takes a number from 1 to 10000, not \"", top_, "\""));
    }
    absl::string_view error = error_;
    const double scale = absl::ConsumeSuffix(&error, "%") ? 0.01 : 1;
    if (absl::SimpleAtod(error, &options.error)) {
      options.error *= scale;
      if (options.error >= 1e-6 && options.error <= 1) return options;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "--error takes a distance from 0.000001 to 1, such as 0.01 or 1%, not \"", error_, "\""));
  }

  StoreFlags store_;
  SelectionFlags selection_;
  std::vector<std::string> parts_;
  std::string format_ = "table";
  std::string step_;
  std::string top_ = "50";
  std::string error_ = "0.01";
  std::string limit_ = "10";
};

}  // namespace

std::unique_ptr<Command> MakeStabilityCommand() { return std::make_unique<StabilityCommand>(); }

}  // namespace wideprof::fleet
