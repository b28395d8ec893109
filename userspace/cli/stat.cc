// wideprof stat: exact counts, by host, CPU, process or cgroup.
#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"
#include "userspace/cli/daemon_flags.h"
#include "userspace/cli/daemon_stat.h"
#include "userspace/cli/host_commands.h"
#include "userspace/cli/measured_run.h"
#include "userspace/cli/stat_table.h"
#include "userspace/cli/text_table.h"
#include "userspace/counters/row_json.h"
#include "userspace/counters/session.h"

namespace wideprof {
namespace {

constexpr int64_t kMinIntervalNs = 10 * kMillisecondNs;
constexpr size_t kDefaultTableRows = 20;

absl::StatusOr<int64_t> ParseInterval(const std::string& text) {
  absl::StatusOr<int64_t> interval_ns = ParseDurationNs(text, kMillisecondNs);
  if (!interval_ns.ok()) return WithContext(interval_ns.status(), "-I");
  if (*interval_ns >= kMinIntervalNs) return interval_ns;
  return absl::InvalidArgumentError(absl::StrCat(
      "-I: \"", text, "\" is less than 10ms. A bare number is in milliseconds; a second is 1s"));
}

class StatCommand : public Command {
 public:
  std::string Name() const override { return "stat"; }
  std::string Summary() const override {
    return "Count CPU time, cycles per instruction, misses and throttling";
  }

  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = {
        {"--by", "WHAT", "A row for each host, cpu, process or cgroup", &by_text_},
        {"-I,--interval", "DURATION", "Print this often, such as 1s or 1000; else once, at the end",
         &interval_text_},
        {"-n,--rows", "N", "Processes or cgroups in a table, or \"all\" (default: 20)",
         &rows_text_},
        {"--json", "", "Print every row as a line of JSON", &json_},
        {"-o,--output", "FILE", "Write there, apart from COMMAND's output", &output_},
        {"--inventory", "FILE",
         "Ask the daemons of the hosts in this list for a row each (default -d: 1s)", &inventory_},
    };
    daemon_.AppendTo(flags);
    target_.AppendTo(flags);
    return flags;
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(by_, ParseCountBy(by_text_));
    std::optional<int64_t> interval_ns;
    if (!interval_text_.empty()) {
      ASSIGN_OR_RETURN(interval_ns, ParseInterval(interval_text_));
    }
    size_t max_rows = kDefaultTableRows;
    if (!rows_text_.empty()) {
      ASSIGN_OR_RETURN(max_rows, ParseRowLimit(rows_text_));
    }
    table_.emplace(by_, max_rows, interval_ns.has_value());
    if (!inventory_.empty()) return CountInventory();
    ASSIGN_OR_RETURN(const auto daemon, daemon_.Choose());
    ASSIGN_OR_RETURN(const auto run, MeasuredRun::Prepare(target_, daemon));
    RETURN_IF_ERROR(daemon ? AskDaemon(*daemon, *run, interval_ns) : Count(*run, interval_ns));
    return run->Finish();
  }

 private:
  absl::StatusOr<int> CountInventory() {
    if (by_ != CountBy::kHost || !interval_text_.empty() || !target_.command().empty() ||
        daemon_.has_host_or_socket()) {
      return absl::InvalidArgumentError(
          "--inventory gives one row for each host, so it takes no --by, -I, --host, --socket or "
          "COMMAND");
    }
    RETURN_IF_ERROR(target_.CheckForOtherHost());
    api::StatRequest request;
    ASSIGN_OR_RETURN(request.target, target_.ParseRequest());
    ASSIGN_OR_RETURN(const auto duration_ns, target_.ParseDurationNs());
    request.duration_ns = duration_ns.value_or(kSecondNs);
    ASSIGN_OR_RETURN(const auto hosts, client::ReadInventory(inventory_));
    if (hosts.empty()) return absl::InvalidArgumentError(inventory_ + ": it names no host");
    ASSIGN_OR_RETURN(const client::Credentials credentials, daemon_.ParseCredentials());
    RETURN_IF_ERROR(OpenOutput());
    ASSIGN_OR_RETURN(const std::vector<HostRows> answers,
                     CountOnHosts(hosts, credentials, request));
    RETURN_IF_ERROR(Write(json_ ? HostRowsToJson(answers) : FormatHostRows(answers)));
    const auto failed =
        std::ranges::count_if(answers, [](const HostRows& host) { return !host.rows.ok(); });
    if (failed == 0) return 0;
    return absl::UnavailableError(
        absl::StrCat(failed, " of ", FormatCountOf(answers.size(), "host"), " failed"));
  }

  absl::Status AskDaemon(const client::Endpoint& daemon, MeasuredRun& run,
                         std::optional<int64_t> interval_ns) {
    const api::StatRequest request = {run.duration_ns(), interval_ns,
                                      absl::AsciiStrToLower(by_text_), run.request(),
                                      run.targets_command()};
    return CountThroughDaemon(
        daemon, request, run, [this] { return OpenOutput(); },
        [this](std::vector<CounterRow> rows) { return Print(std::move(rows)); });
  }

  absl::Status OpenOutput() {
    if (!output_.empty() && output_ != "-") {
      ASSIGN_OR_RETURN(file_, OpenFile(output_, O_WRONLY | O_CREAT | O_TRUNC));
    }
    return absl::OkStatus();
  }

  absl::Status Count(MeasuredRun& run, std::optional<int64_t> interval_ns) {
    ASSIGN_OR_RETURN(const auto session, CountingSession::Start({run.target(), by_}, run.loop()));
    const int64_t start_ns = MonotonicNs();
    RETURN_IF_ERROR(OpenOutput());
    PrintNewNotices(session->notices());
    PrintNotice(absl::StrCat("counting ", run.target().description, ", ", run.DescribeEnd()));
    RETURN_IF_ERROR(run.Begin(start_ns));

    int64_t next_print_ns = interval_ns ? start_ns + *interval_ns : INT64_MAX;
    while (run.Continue(std::min(next_print_ns, session->next_work_ns()))) {
      session->Work();
      if (MonotonicNs() < next_print_ns) continue;
      RETURN_IF_ERROR(Print(*session));
      // If we were held up, the next row is longer rather than followed by several empty ones.
      next_print_ns += ((MonotonicNs() - next_print_ns) / *interval_ns + 1) * *interval_ns;
    }
    return Print(*session);
  }

  absl::Status Print(CountingSession& session) {
    ASSIGN_OR_RETURN(std::vector<CounterRow> rows, session.Read());
    PrintNewNotices(session.notices());
    return Print(SumRows(std::move(rows), by_));
  }

  absl::Status Print(std::vector<CounterRow> rows) {
    PrintNewNotices(ExplainCoverage(rows));
    if (rows.empty() && interval_text_.empty()) PrintNotice("no task of the target ran");
    if (!json_) return Write(table_->Format(std::move(rows)));
    std::string lines;
    for (const CounterRow& row : rows) lines += RowToJson(row);
    return Write(lines);
  }

  absl::Status Write(absl::string_view text) const {
    return WithContext(WriteAll(file_.valid() ? file_.get() : STDOUT_FILENO, text),
                       absl::StrCat("can't write ", file_.valid() ? output_ : "the result"));
  }

  void PrintNewNotices(const std::vector<std::string>& notices) {
    for (const std::string& notice : notices) {
      if (printed_notices_.insert(notice).second) PrintNotice(notice);
    }
  }

  std::string by_text_ = "host";
  std::string interval_text_;
  std::string rows_text_;
  std::string output_;
  bool json_ = false;
  std::string inventory_;
  DaemonFlags daemon_;
  TargetFlags target_;

  CountBy by_ = CountBy::kHost;
  std::optional<StatTable> table_;
  Fd file_;
  std::set<std::string> printed_notices_;
};

}  // namespace

std::unique_ptr<Command> MakeStatCommand() { return std::make_unique<StatCommand>(); }

}  // namespace wideprof
