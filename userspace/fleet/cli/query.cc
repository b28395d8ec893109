// wideprof-fleet query: SQL on the store's views, or a named query.
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/units.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/named_query_flags.h"
#include "userspace/fleet/cli/sql_output.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {
namespace {

class QueryCommand : public Command {
 public:
  std::string Name() const override { return "query"; }
  std::string Summary() const override { return "Ask the store in SQL, or by a query's name"; }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd(named_.FlagsAnd({
        {"QUERY", "",
         "One SELECT (SHOW TABLES lists the views), - to read it from stdin, or:\n" +
             ListNamedQueries(),
         &sql_},
        {"--format", "FORMAT", "table, csv or json", &format_},
        {"--timeout", "DURATION", "Give up SQL after this long", &timeout_},
        {"--memory", "SIZE", "Give up SQL beyond this much", &memory_},
        {"--max-rows", "N", "Refuse a longer result of SQL", &max_rows_},
        {"--no-cache", "", "Neither use nor keep a cached result", &no_cache_},
    }));
  }

  absl::StatusOr<int> Run() override {
    RETURN_IF_ERROR(store_.Load().status());
    ASSIGN_OR_RETURN(const SqlFormatter format, FindSqlFormatter(format_));
    ASSIGN_OR_RETURN(const SqlLimits limits, ParseLimits());
    if (sql_.empty()) {
      return absl::InvalidArgumentError("give a query, such as functions or 'SHOW TABLES'");
    }
    if (IsQueryName(sql_)) return named_.Run(sql_, store_.folder(), !no_cache_, format_);
    RETURN_IF_ERROR(named_.CheckUnused());
    ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto engine, Engine::Open(store_.folder(), !no_cache_));
    if (sql_ == "-") {
      ASSIGN_OR_RETURN(const std::string text, ReadAll(STDIN_FILENO, 2 << 20));
      sql_ = std::string(absl::StripPrefix(text, "\xef\xbb\xbf"));
    }
    ASSIGN_OR_RETURN(const SqlResult result, engine->Sql(*runner, sql_, limits));
    if (result.is_cut) {
      return absl::ResourceExhaustedError(absl::StrCat("the result has over ",
                                                       FormatCount(limits.max_rows),
                                                       " rows: add a LIMIT, or raise --max-rows"));
    }
    return PrintResult(format(result));
  }

 private:
  absl::StatusOr<SqlLimits> ParseLimits() const {
    SqlLimits limits = {.max_result_bytes = size_t{1} << 30};
    ASSIGN_OR_RETURN(limits.time_ns, ParseDurationNs(timeout_, kSecondNs));
    const absl::StatusOr<uint64_t> memory = SizeBetween("64MiB", "1000GiB")(memory_);
    if (!memory.ok())
      return absl::InvalidArgumentError(absl::StrCat("--memory: ", memory.status().message()));
    limits.memory_bytes = *memory;
    if (absl::SimpleAtoi(max_rows_, &limits.max_rows)) return limits;
    return absl::InvalidArgumentError(
        absl::StrCat("--max-rows takes a number, not \"", max_rows_, "\""));
  }

  StoreFlags store_;
  NamedQueryFlags named_;
  std::string sql_;
  std::string format_ = "table";
  std::string timeout_ = "10m";
  std::string memory_ = "4GiB";
  std::string max_rows_ = "1000000";
  bool no_cache_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeQueryCommand() { return std::make_unique<QueryCommand>(); }

}  // namespace wideprof::fleet
