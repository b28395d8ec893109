// wideprof record: a dump, sampled here or by the daemon.
#include <csignal>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/clock.h"
#include "userspace/cli/daemon_flags.h"
#include "userspace/cli/daemon_record.h"
#include "userspace/cli/embedded_symbols.h"
#include "userspace/cli/host_commands.h"
#include "userspace/cli/measured_run.h"
#include "userspace/cli/own_builds.h"
#include "userspace/cli/record_output.h"
#include "userspace/counters/host_counters.h"
#include "userspace/sampler/recording.h"

namespace wideprof {
namespace {

using api::kMaxPeriod;

constexpr int64_t kMaxPreparationNs = 200 * kMillisecondNs;

// 0 if none is given.
absl::StatusOr<int64_t> ParsePeriod(const std::string& text) {
  int64_t period = 0;
  if (text.empty() || (absl::SimpleAtoi(text, &period) && period >= 1 && period <= kMaxPeriod)) {
    return period;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("-c: \"", text, "\" is not a number of events from 1 to ", kMaxPeriod));
}

std::string DescribeEvents(const std::vector<SampledEvent>& events) {
  std::vector<std::string> texts;
  texts.reserve(events.size());
  for (const auto& [event, attributes, cpus, is_clock] : events) {
    texts.push_back(DescribeRate(event.name, event.frequency_hz, attributes.sample_period));
  }
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());  // one for each type of core
  return absl::StrJoin(texts, ", ");
}

Totals TotalsOf(Recording& recording, std::vector<CounterTotal> counters) {
  Totals totals = recording.totals();
  totals.counters = std::move(counters);
  return totals;
}

// Moves samples to the file until the run is over or the file fails.
absl::Status RecordUntilOver(MeasuredRun& run, Sampler& sampler, HostCounters& counters,
                             Recording& recording, RecordOutput& output) {
  absl::Status status;
  while (status.ok() && run.Continue(std::min({sampler.next_work_ns(), recording.next_chunk_ns(),
                                               output.next_progress_ns()}))) {
    sampler.Work();
    counters.Work();
    const int64_t now_ns = MonotonicNs();
    if (now_ns >= std::min(recording.next_chunk_ns(), output.next_progress_ns())) sampler.Drain();
    if (now_ns >= recording.next_chunk_ns() || recording.IsFull()) {
      status = output.Append(recording.TakeChunk(TotalsOf(recording, counters.Read())));
    }
    output.ShowProgress(recording.samples());
  }
  return status;
}

class RecordCommand : public Command {
 public:
  std::string Name() const override { return "record"; }
  std::string Summary() const override { return "Profile the machine, or part of it, into a dump"; }

  std::vector<Flag> Flags() override {
    std::vector<Flag> flags = {
        {"-F,--freq", "HZ", "Samples a second on each busy CPU", &frequency_},
        {"-e,--event", "EVENT,...",
         "What to sample: cpu (CPU time, the default), cycles, instructions, cache-misses, "
         "branch-misses, page-faults, or a libpfm4 name",
         &events_},
        {"-c,--count", "PERIOD", "A sample for so many events, in place of -F", &period_},
        {"-o,--output", "FILE", "The dump; an older one is kept as FILE.old", &output_},
        {"--label", "KEY=VALUE", "A label for the dump; may be repeated", &labels_},
        {"--with-symbols", "", "Put names and lines in the dump, so that it can be read anywhere",
         &with_symbols_},
        {"--symbols", "DIR", "Where else --with-symbols looks (default: $WIDEPROF_SYMBOLS)",
         &symbol_folders_},
        {"-g", "", "Accepted as in perf: stacks are always recorded", &call_graph_},
        {"--call-graph", "METHOD", "Likewise: the method is chosen for each frame",
         &call_graph_method_},
        {"-q,--quiet", "", "Print nothing but errors and notices", &quiet_},
    };
    history_.AppendTo(flags);
    daemon_.AppendTo(flags);
    target_.AppendTo(flags);
    return flags;
  }

  absl::StatusOr<int> Run() override {
    if (with_symbols_) {
      RETURN_IF_ERROR(CheckCanEmbedSymbols(output_));
    } else if (!symbol_folders_.empty()) {
      return absl::InvalidArgumentError("--symbols goes with --with-symbols");
    }
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, nullptr, &blocked);
    ASSIGN_OR_RETURN(const int status, RecordRaw());
    if (!with_symbols_ && (!target_.targets_command() || DumpFile::IsStream(output_)))
      return status;
    sigprocmask(SIG_SETMASK, &blocked, nullptr);  // a further Ctrl-C leaves the dump as it is
    if (with_symbols_) {
      RETURN_IF_ERROR(EmbedSymbols(output_, symbol_folders_, quiet_));
    } else {
      KeepOwnBuilds(output_);
    }
    return status;
  }

 private:
  absl::StatusOr<int> RecordRaw() const {
    api::ProfileRequest request;
    ASSIGN_OR_RETURN(request.frequency_hz, ParseFrequency(frequency_));
    ASSIGN_OR_RETURN(request.period, ParsePeriod(period_));
    const absl::StatusOr<api::Labels> labels = api::ParseLabels(labels_);
    RETURN_IF_ERROR(WithContext(labels.status(), "--label"));
    request.labels = *labels;
    if (!events_.empty()) request.events = SplitCommas(events_);
    if (output_ == "-" && !target_.command().empty()) {
      return absl::InvalidArgumentError("-o -: the command's output would mix with the dump");
    }
    RecordOutput output(output_, quiet_, !target_.command().empty());
    if (history_.given()) return RecordThePast(request, output);

    ASSIGN_OR_RETURN(const auto daemon, daemon_.Choose());
    if (!daemon) return RecordDirectly(request, output);
    ASSIGN_OR_RETURN(const auto run, MeasuredRun::Prepare(target_, daemon));
    RETURN_IF_ERROR(RecordThroughDaemon(*daemon, request, *run, output));
    return run->Finish();
  }

  absl::StatusOr<int> RecordThePast(const api::ProfileRequest& flags, RecordOutput& output) const {
    ASSIGN_OR_RETURN(const auto duration_ns, target_.ParseDurationNs());
    if (duration_ns || !target_.command().empty() || flags.period != 0 ||
        flags.frequency_hz != api::ProfileRequest().frequency_hz) {
      return absl::InvalidArgumentError(
          "--last, --from and --to fetch what was sampled already, so they take no -d, -F, -c or "
          "COMMAND");
    }
    ASSIGN_OR_RETURN(api::HistoryRequest request, history_.Parse());
    request.events = SplitCommas(events_);
    request.labels = flags.labels;
    ASSIGN_OR_RETURN(const client::Endpoint daemon, daemon_.ParseEndpoint());
    ASSIGN_OR_RETURN(const auto run, MeasuredRun::Prepare(target_, daemon));
    RETURN_IF_ERROR(FetchHistory(daemon, request, *run, output));
    return 0;
  }

  absl::StatusOr<int> RecordDirectly(const api::ProfileRequest& request,
                                     RecordOutput& output) const {
    RecordingConfig config = {.labels = request.labels, .bears_start_up = true};
    ASSIGN_OR_RETURN(config.events,
                     ResolveEvents(request.events, request.frequency_hz, request.period));
    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto run, MeasuredRun::Prepare(target_, std::nullopt));
    config.target = run->target();
    RETURN_IF_ERROR(Record(config, *runner, *run, output));
    return run->Finish();
  }

  static absl::Status Record(const RecordingConfig& config, JobRunner& runner, MeasuredRun& run,
                             RecordOutput& output) {
    ASSIGN_OR_RETURN(const auto sampler,
                     Sampler::Create({DefaultBinaryCacheFolder(), TotalRateHz(config.events)},
                                     run.loop(), runner));
    for (const std::string& notice : sampler->notices()) PrintNotice(notice);
    ASSIGN_OR_RETURN(HostCounters counters, HostCounters::Open(run.loop()));
    ASSIGN_OR_RETURN(const auto recording, Recording::Start(*sampler, config, MonotonicNs()));
    for (const int64_t end_ns = MonotonicNs() + kMaxPreparationNs;
         !config.target.pids.empty() && !sampler->is_prepared() && MonotonicNs() < end_ns;
         sampler->Work()) {
      run.loop().RunOnce(end_ns);
    }
    RETURN_IF_ERROR(output.Open());
    absl::Status status = output.Append(recording->TakeChunk(recording->totals()));
    if (!status.ok()) return output.Abandon(status);
    output.Announce(config.target.description, DescribeEvents(config.events), run.DescribeEnd());
    if (status = run.Begin(recording->start_ns()); !status.ok()) return output.Abandon(status);

    status = RecordUntilOver(run, *sampler, counters, *recording, output);
    if (!status.ok()) return output.FailMidway(status);
    std::vector<CounterTotal> counted = counters.Read();
    for (recording->End(MonotonicNs()); !recording->IsSettled(); sampler->Work()) {
      run.loop().RunOnce(sampler->next_work_ns());
    }
    const Totals totals = TotalsOf(*recording, std::move(counted));
    status = output.Append(recording->TakeLastChunk(totals));
    if (!status.ok()) return output.FailMidway(status);
    output.Succeed(
        {recording->header(), totals, recording->samples(), recording->complete_samples()},
        "with start-up");
    return absl::OkStatus();
  }

  std::string frequency_ = "99";
  std::string period_;
  std::vector<std::string> events_;
  std::string output_ = "profile.wprof";
  std::vector<std::string> labels_;
  bool call_graph_ = false;
  std::string call_graph_method_;
  bool with_symbols_ = false;
  std::vector<std::string> symbol_folders_;
  bool quiet_ = false;
  HistoryFlags history_;
  DaemonFlags daemon_;
  TargetFlags target_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<RecordCommand>(); }

}  // namespace wideprof
