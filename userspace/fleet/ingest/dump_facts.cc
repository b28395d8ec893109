#include "userspace/fleet/ingest/dump_facts.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/analysis/ratios.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/fleet/ingest/dimensions.h"
#include "userspace/profile/cgroup_names.h"
#include "userspace/profile/gauges.h"

namespace wideprof::fleet {
namespace {

// Ten years of CPU time, and far enough below 2^63 that sums of many dumps fit.
constexpr double kMaxAmount = 3e17;

int64_t Bounded(uint64_t amount) { return std::min(amount, static_cast<uint64_t>(kMaxAmount)); }

void WriteOptional(std::optional<int64_t> value, RowWriter& out) {
  value ? out.BigInt(*value) : out.Null();
}
void WriteOptional(std::optional<double> value, RowWriter& out) {
  value ? out.Real(*value) : out.Null();
}

std::string EventNames(const ProfileHeader& header) {
  return ValidUtf8(absl::StrJoin(
      header.events, ",", [](std::string* text, const Event& event) { *text += event.name; }));
}

// One row for each type of core; only the first has `row`'s CPU time.
void AddCounterRows(CounterRow row, const std::vector<CounterTotal>& counters,
                    std::vector<CounterRow>& rows) {
  std::map<std::string, CounterRow> of_core_type;
  for (const CounterTotal& counter : counters) {
    CounterRow& own = of_core_type.try_emplace(counter.core_type, row).first->second;
    row.cpu_ns.reset();
    own.core_type = ValidUtf8(counter.core_type);
    const auto* const name = std::ranges::find(kCounterNames, counter.name);
    const CounterReading reading = CounterReading::Of(counter);
    if (name == kCounterNames.end() || !reading.Scaled()) continue;
    own.counts[name - kCounterNames.begin()] = Bounded(*reading.Scaled());
    own.coverage = std::min(own.coverage.value_or(1), reading.Coverage().value_or(1));
  }
  if (row.cpu_ns) rows.push_back(row);
  for (auto& [core_type, own] : of_core_type) rows.push_back(std::move(own));
}

}  // namespace

void CounterRow::Write(RowWriter& out) const {
  out.BigInt(dump);
  if (cgroup) {
    out.Text(*cgroup).Text(service).Text(ContainerOfCgroup(*cgroup)).Text(PodOfCgroup(*cgroup));
  } else {
    out.Null();
    (service.empty() ? out.Null() : out.Text(service)).Null().Null();
  }
  WriteOptional(cpu_ns, out.Text(core_type));
  for (const std::optional<int64_t>& count : counts) WriteOptional(count, out);
  WriteOptional(coverage, out);
}

absl::StatusOr<DumpFacts> DumpFacts::Of(const std::string& id, Delivery delivery,
                                        const Dump& dump) {
  const Profile& profile = dump.profile;
  double weights = 0;
  for (const Sample& sample : profile.samples) weights += sample.weight;
  if (weights * std::max(delivery.weight, 1.0) > kMaxAmount) {
    return absl::DataLossError("its samples' weights add up to more than 3e17");
  }
  const ProfileHeader& header = profile.header;
  DumpFacts facts = {
      .id = id,
      .number = std::stoll(id.substr(0, 15), nullptr, 16),
      .recording = DumpIdOf(absl::StrCat(header.host.name, "\n", header.start_unix_ns, "\n",
                                         header.target, "\n", EventNames(header))),
      .source = SourceOfDump(header.host, delivery),
      .header = header,
      .totals = profile.totals,
      .summary = Summarize(profile, ""),
      .whole = dump.whole,
      .bytes = dump.file_bytes,
      .load1 = MeanOfGauge(profile, "load1"),
  };
  facts.delivery = std::move(delivery);
  for (size_t i = 0; i < header.events.size(); ++i) {
    if (header.events[i].name == "cpu") facts.profiled_cpu_ns = facts.summary.events[i].total;
  }
  for (const Gauge& gauge : profile.gauges) {
    const double busy_ns = gauge.value * kSecondNs;
    if (gauge.name != kBusyCpuGauge || !(busy_ns >= 0 && busy_ns < kMaxAmount)) continue;
    facts.host_cpu_ns = Bounded(facts.host_cpu_ns.value_or(0) + std::llround(busy_ns));
  }
  if (facts.delivery.has_spare_counters) return facts;
  const Labels& labels = facts.source.labels;
  AddCounterRows(
      {.dump = facts.number, .service = ServiceOf(labels, "", "", ""), .cpu_ns = facts.host_cpu_ns},
      profile.totals.counters, facts.counters);
  for (const CgroupUsage& usage : profile.totals.cgroups) {
    const std::string cgroup = ValidUtf8(usage.cgroup);
    AddCounterRows({.dump = facts.number,
                    .cgroup = cgroup,
                    .service = ServiceOf(labels, cgroup, ContainerOfCgroup(cgroup), cgroup),
                    .cpu_ns = Bounded(usage.cpu_ns)},
                   usage.counters, facts.counters);
  }
  return facts;
}

void DumpFacts::Write(RowWriter& out) const {
  out.BigInt(number).Text(id).Text(recording).BigInt(header.start_unix_ns / 1000);
  out.BigInt(totals.duration_ns).BigInt(delivery.received_unix_ns / 1000);
  for (const Dimension dimension : {kHost, kHostId, kPlatform, kArchitecture, kKernel}) {
    out.Text(source.values[dimension]);
  }
  out.Int(header.host.cpus & INT32_MAX)
      .Map(source.labels)
      .Text(delivery.campaign)
      .Real(delivery.weight);
  out.Text(ValidUtf8(header.target)).Text(EventNames(header)).Bool(whole).BigInt(bytes);
  out.BigInt(summary.chosen.samples).BigInt(Bounded(summary.chosen.lost));
  out.BigInt(summary.StacksThatEnd(StackEnd::kComplete));
  out.BigInt(summary.StacksThatEnd(StackEnd::kTruncated)).BigInt(summary.BrokenStacks());
  out.BigInt(Bounded(totals.cost.bpf_ns) + Bounded(totals.cost.process_ns));
  WriteOptional(profiled_cpu_ns, out);
  WriteOptional(host_cpu_ns, out);
  WriteOptional(load1, out);
  out.Text(ValidUtf8(absl::StrJoin(totals.notices, "\n")));
}

}  // namespace wideprof::fleet
