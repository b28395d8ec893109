#include <unistd.h>

#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"
#include "userspace/cli/dump_file.h"
#include "userspace/cli/host_commands.h"
#include "userspace/cli/measured_run.h"
#include "userspace/cli/text_table.h"
#include "userspace/counters/host_counters.h"
#include "userspace/sampler/recording.h"

namespace wideprof {
namespace {

constexpr uint32_t kMaxFrequencyHz = 20'000;
constexpr int64_t kMaxPreparationNs = 200 * kMillisecondNs;

absl::StatusOr<uint32_t> ParseFrequency(const std::string& text) {
  uint32_t hertz = 0;
  if (absl::SimpleAtoi(text, &hertz) && hertz >= 1 && hertz <= kMaxFrequencyHz) return hertz;
  return absl::InvalidArgumentError(absl::StrCat(
      "-F: \"", text, "\" is not a number of samples a second from 1 to ", kMaxFrequencyHz));
}

// 0 if none is given.
absl::StatusOr<int64_t> ParsePeriod(const std::string& text) {
  constexpr int64_t kMaxPeriod = 1'000'000'000'000;
  int64_t period = 0;
  if (text.empty() || (absl::SimpleAtoi(text, &period) && period >= 1 && period <= kMaxPeriod)) {
    return period;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("-c: \"", text, "\" is not a number of events from 1 to ", kMaxPeriod));
}

absl::StatusOr<std::map<std::string, std::string>> ParseLabels(
    const std::vector<std::string>& texts) {
  std::map<std::string, std::string> labels;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat("--label: \"", text, "\" is not KEY=VALUE"));
    }
    labels[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return labels;
}

std::string DescribeEvents(const std::vector<SampledEvent>& events) {
  std::vector<std::string> texts;
  for (const auto& [event, attributes, cpus, is_clock] : events) {
    texts.push_back(
        event.frequency_hz != 0
            ? absl::StrCat(event.name, " at ", event.frequency_hz, " Hz")
            : absl::StrCat(event.name, " 1 in ", FormatCount(attributes.sample_period)));
  }
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());  // one for each type of core
  return absl::StrJoin(texts, ", ");
}

std::string DescribeResult(const Recording& recording, const Totals& totals) {
  const int64_t duration_ns = totals.duration_ns;
  std::map<std::string, uint64_t> reasons;
  uint64_t lost = 0;
  for (const Unsampled& event : totals.unsampled) {
    for (const auto& [reason, count] : event.lost) {
      reasons[reason] += count;
      lost += count;
    }
  }
  std::string text = absl::StrCat(FormatCount(recording.samples()), " samples in ",
                                  FormatDurationNs(static_cast<double>(duration_ns)), ", ",
                                  FormatCount(lost), " lost");
  if (lost > 0)
    absl::StrAppend(&text, " (", absl::StrJoin(reasons, ", ", absl::PairFormatter(" ")), ")");
  if (const uint64_t firings = recording.samples() + lost; firings > 0) {
    const double share =
        static_cast<double>(recording.complete_samples()) / static_cast<double>(firings);
    absl::StrAppend(&text, ", ", FormatPercent(share), " complete");
  }
  const auto cost_ns = static_cast<double>(totals.cost.bpf_ns + totals.cost.process_ns);
  absl::StrAppendFormat(
      &text, "; cost %s of CPU with start-up (%.2f%% of the machine)", FormatDurationNs(cost_ns),
      100 * cost_ns / static_cast<double>(duration_ns * recording.header().host.cpus));
  return text;
}

Totals TotalsOf(Recording& recording, std::vector<CounterTotal> counters) {
  Totals totals = recording.totals();
  totals.counters = std::move(counters);
  return totals;
}

// Moves samples to the file until the run is over or the file fails.
absl::Status RecordUntilOver(MeasuredRun& run, Sampler& sampler, HostCounters& counters,
                             Recording& recording, DumpFile& file, bool shows_progress) {
  const int64_t start_ns = recording.start_ns();
  int64_t next_progress_ns = shows_progress ? start_ns : INT64_MAX;
  absl::Status status;
  while (status.ok() && run.Continue(std::min({sampler.next_work_ns(), recording.next_chunk_ns(),
                                               next_progress_ns}))) {
    sampler.Work();
    counters.Work();
    const int64_t now_ns = MonotonicNs();
    if (now_ns >= std::min(recording.next_chunk_ns(), next_progress_ns)) sampler.Drain();
    if (now_ns >= recording.next_chunk_ns() || recording.IsFull()) {
      status = file.Append(recording.TakeChunk(TotalsOf(recording, counters.Read())));
    }
    if (now_ns >= next_progress_ns) {
      next_progress_ns += kSecondNs;
      absl::FPrintF(stderr, "\r\033[K%d s, %s samples", (now_ns - start_ns) / kSecondNs,
                    FormatCount(recording.samples()));
    }
  }
  if (shows_progress) std::fputs("\r\033[K", stderr);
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
        {"-g", "", "Accepted as in perf: stacks are always recorded", &call_graph_},
        {"-q,--quiet", "", "Print nothing but errors and notices", &quiet_},
    };
    target_.AppendTo(flags);
    return flags;
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const uint32_t frequency_hz, ParseFrequency(frequency_));
    ASSIGN_OR_RETURN(const int64_t period, ParsePeriod(period_));
    RecordingConfig config = {.bears_start_up = true};
    ASSIGN_OR_RETURN(config.labels, ParseLabels(labels_));
    if (events_.empty()) events_ = {"cpu"};
    if (output_ == "-" && !target_.command().empty()) {
      return absl::InvalidArgumentError("-o -: the command's output would mix with the dump");
    }
    ASSIGN_OR_RETURN(config.events, ResolveEvents(SplitCommas(events_), frequency_hz, period));

    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const auto run, MeasuredRun::Prepare(target_));
    config.target = run->target();
    RETURN_IF_ERROR(Record(config, *runner, *run));
    return run->Finish();
  }

 private:
  absl::Status Record(const RecordingConfig& config, JobRunner& runner, MeasuredRun& run) const {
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
    ASSIGN_OR_RETURN(DumpFile file, DumpFile::Create(output_));
    absl::Status status = file.Append(recording->TakeChunk(recording->totals()));
    if (status.ok() && !quiet_) {
      PrintNotice(absl::StrCat("recording ", config.target.description, ", ",
                               DescribeEvents(config.events), ", ", run.DescribeEnd()));
    }
    if (status.ok()) status = run.Begin(recording->start_ns());
    if (!status.ok()) {
      file.Abandon();
      return status;
    }

    // A command has the terminal to itself.
    const bool shows_progress = !quiet_ && target_.command().empty() && isatty(STDERR_FILENO) != 0;
    status = RecordUntilOver(run, *sampler, counters, *recording, file, shows_progress);
    if (!status.ok()) {
      return {status.code(), absl::StrCat(status.message(), ". Its first ",
                                          FormatBytes(file.size()), " can still be read")};
    }
    std::vector<CounterTotal> counted = counters.Read();
    for (recording->End(MonotonicNs()); !recording->IsSettled(); sampler->Work()) {
      run.loop().RunOnce(sampler->next_work_ns());
    }
    const Totals totals = TotalsOf(*recording, std::move(counted));
    RETURN_IF_ERROR(file.Append(recording->TakeLastChunk(totals)));
    if (!quiet_) {
      PrintNotice(absl::StrCat("wrote ", output_, " (", FormatBytes(file.size()),
                               "): ", DescribeResult(*recording, totals)));
    }
    return absl::OkStatus();
  }

  std::string frequency_ = "99";
  std::string period_;
  std::vector<std::string> events_;
  std::string output_ = "profile.wprof";
  std::vector<std::string> labels_;
  bool call_graph_ = false;
  bool quiet_ = false;
  TargetFlags target_;
};

}  // namespace

std::unique_ptr<Command> MakeRecordCommand() { return std::make_unique<RecordCommand>(); }

}  // namespace wideprof
