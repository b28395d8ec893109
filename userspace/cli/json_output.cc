#include "userspace/cli/json_output.h"

#include <nlohmann/json.hpp>

#include "absl/time/time.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

using Json = nlohmann::ordered_json;

// Escaping all but ASCII keeps control characters beyond it from reaching a terminal.
std::string Print(const Json& json) { return json.dump(2, ' ', /*ensure_ascii=*/true) + "\n"; }

double Seconds(double ns) { return ns / 1e9; }

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void AddRatios(const std::vector<Ratio>& ratios, bool are_estimates, Json& json) {
  for (const Ratio& ratio : ratios) {
    Json& place = ratio.core_type.empty() ? json : json["core_types"][ValidUtf8(ratio.core_type)];
    place[ratio.kind->key] = OrNull(ratio.value);
    if (are_estimates) place[std::string(ratio.kind->key) + "_error"] = OrNull(ratio.error);
  }
}

Json CountersJson(const std::vector<CounterTotal>& counters) {
  Json list = Json::array();
  for (const CounterTotal& counter : counters) {
    Json& json = list.emplace_back();
    json["name"] = ValidUtf8(counter.name);
    if (!counter.core_type.empty()) json["core_type"] = ValidUtf8(counter.core_type);
    json["total"] = OrNull(CounterReading::Of(counter).Scaled());
    json["coverage"] = OrNull(CounterReading::Of(counter).Coverage());
  }
  return list;
}

Json EventsJson(const Profile& profile, const Summary& summary) {
  Json events = Json::array();
  for (size_t id = 0; id < summary.events.size(); ++id) {
    const Event& event = profile.header.events[id];
    const Unsampled& unsampled = profile.totals.unsampled[id];
    Json& json = events.emplace_back();
    json["name"] = ValidUtf8(event.name);
    json["unit"] = ValidUtf8(event.unit);
    if (!event.core_type.empty()) json["core_type"] = ValidUtf8(event.core_type);
    json["frequency_hz"] = event.frequency_hz;
    json["samples"] = summary.events[id].samples;
    json["total"] = summary.events[id].total;
    json["lost"] = summary.events[id].lost;
    Json& reasons = json["lost_by_reason"] = Json::object();
    for (const auto& [reason, count] : unsampled.lost) reasons[ValidUtf8(reason)] = count;
    json["idle"] = unsampled.idle;
    json["filtered"] = unsampled.filtered;
  }
  return events;
}

Json StacksJson(const Profile& profile, const Summary& summary) {
  Json json;
  json["complete"] = summary.StacksThatEnd(StackEnd::kComplete);
  json["truncated"] = summary.StacksThatEnd(StackEnd::kTruncated);
  json["broken"] = summary.BrokenStacks();
  Json& reasons = json["broken_by_reason"] = Json::object();
  for (const auto& [end, count] : summary.BrokenByReason()) {
    reasons[std::string(StackEndName(end))] = count;
  }
  json["finished_late"] = profile.totals.cost.stacks_finished_late;
  return json;
}

Json BinariesJson(const Profile& profile) {
  Json binaries = Json::array();
  for (const Binary& binary : profile.binaries) {
    Json& json = binaries.emplace_back();
    json["path"] = ValidUtf8(binary.path);
    json["build_id"] = binary.build_id;
    json["sha256"] = binary.sha256;
    json["size"] = binary.size;
  }
  return binaries;
}

Json SizeJson(const Event& event, const Summary& summary) {
  Json json;
  json["event"] = ValidUtf8(event.name);
  json["unit"] = ValidUtf8(event.unit);
  json["total"] = summary.chosen.total;
  json["samples"] = summary.chosen.samples;
  return json;
}

Json CallsJson(const std::vector<Neighbours::Call>& calls) {
  Json list = Json::array();
  for (const Neighbours::Call& call : calls) {
    Json& json = list.emplace_back();
    json["name"] = ValidUtf8(call.name);
    json["binary"] = ValidUtf8(call.binary);
    json["total"] = call.weight;
  }
  return list;
}

Json ChangeJson(const ShareChange& share) {
  Json json;
  json["old"] = share.before;
  json["new"] = share.after;
  json["change"] = share.change();
  json["noise"] = share.noise;
  json["significant"] = share.significant();
  return json;
}

}  // namespace

std::string InfoJson(const LoadedProfile& loaded, const Summary& summary) {
  const Profile& profile = loaded.profile;
  const Host& host = profile.header.host;
  Json json;
  json["format_version"] = loaded.format_version;
  json["whole"] = loaded.whole;
  json["bytes"] = loaded.file_bytes;
  json["host"] = ValidUtf8(host.name);
  json["kernel"] = ValidUtf8(host.kernel);
  json["kernel_build_id"] = host.kernel_build_id;
  json["architecture"] = ValidUtf8(host.architecture);
  json["platform"] = ValidUtf8(host.platform);
  json["cpus"] = host.cpus;
  Json& labels = json["labels"] = Json::object();
  for (const auto& [key, value] : host.labels) labels[ValidUtf8(key)] = ValidUtf8(value);
  json["load"] = OrNull(MeanOfGauge(profile, "load1"));
  json["target"] = ValidUtf8(profile.header.target);
  json["start"] =
      absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::FromUnixNanos(profile.header.start_unix_ns),
                       absl::UTCTimeZone());
  json["duration_s"] = Seconds(profile.totals.duration_ns);
  json["first_sample_s"] = summary.first_sample_us ? Json(*summary.first_sample_us / 1e6) : Json();
  json["events"] = EventsJson(profile, summary);
  json["counters"] = CountersJson(profile.totals.counters);
  json["cpi"] = nullptr;
  AddRatios(RatiosOfCounters(profile.totals.counters), /*are_estimates=*/false, json);
  json["stacks"] = StacksJson(profile, summary);
  json["completeness"] = OrNull(summary.Completeness());
  json["cost"]["bpf_s"] = Seconds(profile.totals.cost.bpf_ns);
  json["cost"]["process_s"] = Seconds(profile.totals.cost.process_ns);
  Json& notices = json["notices"] = Json::array();
  for (const std::string& notice : profile.totals.notices) notices.push_back(ValidUtf8(notice));
  json["binaries"] = BinariesJson(profile);
  return Print(json);
}

std::string ReportJson(const LoadedProfile& loaded, const Summary& summary,
                       const std::vector<Ratio>& overall, absl::string_view by,
                       absl::Span<const TopRow> rows) {
  Json json = SizeJson(loaded.event, summary);
  AddRatios(overall, /*are_estimates=*/true, json);
  json["by"] = std::string(by);
  Json& list = json["rows"] = Json::array();
  for (const TopRow& row : rows) {
    Json& item = list.emplace_back();
    item["name"] = ValidUtf8(row.name);
    if (row.binary) item["binary"] = ValidUtf8(*row.binary);
    if (row.process) item["process"] = ValidUtf8(*row.process);
    if (row.container) item["container"] = ValidUtf8(*row.container);
    if (row.pid) item["pid"] = *row.pid;
    if (row.tid) item["tid"] = *row.tid;
    if (row.cpu) item["cpu"] = *row.cpu;
    if (row.processes) item["processes"] = *row.processes;
    item["self"] = row.self;
    item["total"] = row.total;
    item["samples"] = row.samples;
    AddRatios(EstimateRatios(loaded.pairs, row.compared), /*are_estimates=*/true, item);
  }
  return Print(json);
}

std::string CallersJson(const Event& event, const Summary& summary, const Neighbours& neighbours) {
  Json json = SizeJson(event, summary);
  json["function"]["name"] = ValidUtf8(neighbours.function.name);
  json["function"]["self"] = neighbours.function.self;
  json["function"]["total"] = neighbours.function.total;
  json["callers"] = CallsJson(neighbours.callers);
  json["callees"] = CallsJson(neighbours.callees);
  return Print(json);
}

std::string DiffJson(const LoadedProfile& before, const LoadedProfile& after, absl::string_view by,
                     absl::Span<const DiffRow> rows) {
  Json json;
  json["old"] = SizeJson(before.event, Summarize(before.profile, before.event.name));
  json["new"] = SizeJson(after.event, Summarize(after.profile, after.event.name));
  json["by"] = std::string(by);
  Json& list = json["rows"] = Json::array();
  for (const DiffRow& row : rows) {
    Json& item = list.emplace_back();
    item["name"] = ValidUtf8(row.name);
    if (!row.binary.empty()) item["binary"] = ValidUtf8(row.binary);
    item["self"] = ChangeJson(row.self);
    item["total"] = ChangeJson(row.total);
  }
  return Print(json);
}

std::string AnnotationJson(const LoadedProfile& loaded, uint64_t whole, absl::string_view function,
                           const std::vector<AnnotatedFile>& files,
                           const std::vector<std::vector<std::string>>& sources) {
  Json json;
  json["event"] = ValidUtf8(loaded.event.name);
  json["unit"] = ValidUtf8(loaded.event.unit);
  json["total"] = whole;
  json["function"] = ValidUtf8(function);
  for (size_t i = 0; i < files.size(); ++i) {
    Json& file = json["files"].emplace_back();
    file["file"] = ValidUtf8(files[i].file);
    file["binary"] = ValidUtf8(loaded.profile.binaries[files[i].binary].path);
    for (const auto& [number, self, total, samples] : files[i].lines) {
      Json& line = file["lines"].emplace_back();
      line["line"] = number;
      line["self"] = self;
      line["total"] = total;
      line["samples"] = samples;
      const bool has_text = number >= 1 && number <= sources[i].size();
      line["text"] = has_text ? Json(ValidUtf8(sources[i][number - 1])) : Json();
    }
  }
  return Print(json);
}

}  // namespace wideprof
