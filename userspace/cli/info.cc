// wideprof info: what a dump holds, where it comes from, and how far to trust it.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/json_output.h"
#include "userspace/cli/reading_commands.h"
#include "userspace/cli/text_table.h"

namespace wideprof {
namespace {

// Leaves out a fact that is not known.
void AddFact(std::string& text, absl::string_view name, absl::string_view value) {
  if (!value.empty()) absl::StrAppendFormat(&text, "%-10s%s\n", name, Printable(value));
}

void AddEvents(std::string& text, const Profile& profile, const Summary& summary) {
  for (size_t id = 0; id < summary.events.size(); ++id) {
    const Event& event = profile.header.events[id];
    const EventSummary& sums = summary.events[id];
    const Unsampled& unsampled = profile.totals.unsampled[id];
    AddFact(
        text, "Event",
        absl::StrFormat(
            "%s%s%s: %s (%s), %s lost, %s idle, %s outside the target", event.name,
            event.core_type.empty() ? "" : " on " + event.core_type,
            event.frequency_hz == 0 ? "" : absl::StrCat(" at ", event.frequency_hz, " Hz"),
            FormatCountOf(sums.samples, "sample"), FormatWeight(sums.total, event.unit),
            FormatCount(sums.lost), FormatCount(unsampled.idle), FormatCount(unsampled.filtered)));
    for (const auto& [reason, count] : unsampled.lost) {
      if (count != 0) AddFact(text, "", absl::StrCat(FormatCount(count), " lost: ", reason));
    }
  }
}

void AddCounters(std::string& text, const std::vector<CounterTotal>& counters) {
  for (const CounterTotal& counter : counters) {
    const CounterReading reading = CounterReading::Of(counter);
    std::string count = "never ran: other programs held the hardware counters";
    if (reading.Scaled()) count = FormatCount(*reading.Scaled()) + " on the whole host";
    if (reading.Scaled() && reading.Coverage() < 1) {
      absl::StrAppend(&count, ", scaled from ", FormatPercent(reading.Coverage().value_or(0)),
                      " of the time");
    }
    AddFact(text, "Counter",
            absl::StrCat(counter.name, counter.core_type.empty() ? "" : " on ", counter.core_type,
                         ": ", count));
  }
  AddFact(text, "Ratios", FormatRatios(RatiosOfCounters(counters)));
}

void AddStacks(std::string& text, const Summary& summary) {
  if (!summary.Completeness()) return;
  AddFact(text, "Stacks",
          absl::StrFormat("%s complete (%s of samples and losses), %s truncated, %s broken",
                          FormatCount(summary.StacksThatEnd(StackEnd::kComplete)),
                          FormatPercent(*summary.Completeness()),
                          FormatCount(summary.StacksThatEnd(StackEnd::kTruncated)),
                          FormatCount(summary.BrokenStacks())));
  for (const auto& [end, count] : summary.BrokenByReason()) {
    AddFact(text, "", absl::StrCat(FormatCount(count), " broken: ", StackEndDescription(end)));
  }
}

std::string InfoText(const LoadedProfile& loaded, const Summary& summary) {
  const Profile& profile = loaded.profile;
  const Host& host = profile.header.host;
  const Cost& cost = profile.totals.cost;
  std::string text;
  AddFact(text, "Dump",
          absl::StrCat(
              FormatBytes(loaded.file_bytes),
              loaded.format_version == 0 ? "" : absl::StrCat(", format ", loaded.format_version),
              loaded.whole ? ", whole" : ", incomplete"));
  AddFact(text, "Host", host.name);
  AddFact(text, "Kernel", host.kernel);
  AddFact(text, "Platform", host.platform);
  if (host.cpus != 0) AddFact(text, "CPUs", absl::StrCat(host.cpus, " ", host.architecture));
  if (const std::optional<double> load = MeanOfGauge(profile, "load1")) {
    AddFact(text, "Load", absl::StrFormat("%.2f", *load));
  }
  AddFact(text, "Labels", absl::StrJoin(host.labels, ", ", absl::PairFormatter("=")));
  AddFact(text, "Target", profile.header.target);
  if (profile.header.start_unix_ns != 0) {
    AddFact(text, "Start", FormatLocalTime(profile.header.start_unix_ns));
    AddFact(text, "Duration", FormatDurationNs(profile.totals.duration_ns));
  }
  AddEvents(text, profile, summary);
  AddCounters(text, profile.totals.counters);
  AddStacks(text, summary);
  AddFact(text, "Binaries", FormatCount(profile.binaries.size()));
  if (loaded.format_version != 0) {
    AddFact(text, "Own cost",
            absl::StrFormat("%s in BPF, %s in user space, which finished %s",
                            FormatDurationNs(cost.bpf_ns), FormatDurationNs(cost.process_ns),
                            FormatCountOf(cost.stacks_finished_late, "stack")));
  }
  for (const std::string& notice : profile.totals.notices) AddFact(text, "Notice", notice);
  return text;
}

class InfoCommand : public Command {
 public:
  std::string Name() const override { return "info"; }
  std::string Summary() const override {
    return "Describe a dump: its host, events, losses and completeness";
  }
  std::vector<Flag> Flags() override {
    return input_.FlagsAnd({{"--json", "", "Print JSON", &json_}});
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const LoadedProfile loaded, input_.Load());
    const auto summary = Summarize(loaded.profile, loaded.event.name);
    return PrintResult(json_ ? InfoJson(loaded, summary) : InfoText(loaded, summary));
  }

 private:
  ProfileInput input_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeInfoCommand() { return std::make_unique<InfoCommand>(); }

}  // namespace wideprof
