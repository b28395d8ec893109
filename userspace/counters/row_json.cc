#include "userspace/counters/row_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

using Json = nlohmann::ordered_json;

constexpr char kTimeFormat[] = "%Y-%m-%d%ET%H:%M:%E9SZ";
constexpr size_t kMaxLineBytes = 16 << 10;

const std::string& CounterKey(size_t counter) {
  static const auto keys = [] {
    std::array<std::string, kCounterCount> keys;
    for (size_t i = 0; i < kCounterCount; ++i) {
      keys[i] = absl::StrReplaceAll(CounterName(i), {{"-", "_"}});
    }
    return keys;
  }();
  return keys[counter];
}

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

double Seconds(uint64_t ns) { return static_cast<double>(ns) / 1e9; }

int64_t Nanoseconds(const Json& seconds) {
  return std::llround(std::clamp(seconds.get<double>(), 0.0, 9e9) * 1e9);
}

void WriteTask(const Thread& task, Json& json) {
  if (!task.process_name.empty() || task.pid != 0) {
    json["process"] = ValidUtf8(task.process_name);
    json["pid"] = task.pid != 0 ? Json(task.pid) : Json();
  }
  if (!task.cgroup.empty()) json["cgroup"] = ValidUtf8(task.cgroup);
  if (!task.container.empty()) json["container"] = ValidUtf8(task.container);
  if (task.owner) {
    json["uid"] = task.owner->uid;
    json["gid"] = task.owner->gid;
  }
  if (task.pid_namespace != 0) {
    json["pid_namespace"] = task.pid_namespace;
    json["outer_pid_namespaces"] = task.outer_pid_namespaces;
  }
}

std::optional<Thread> ReadTask(const Json& json) {
  if (!json.contains("process") && !json.contains("cgroup")) return std::nullopt;
  Thread task = {
      .process_name = json.value("process", ""),
      .pid_namespace = json.value("pid_namespace", 0U),
      .cgroup = json.value("cgroup", ""),
      .container = json.value("container", ""),
  };
  if (json.contains("pid") && !json["pid"].is_null()) task.pid = json["pid"];
  if (json.contains("uid")) task.owner = Owner{json["uid"], json.at("gid")};
  if (task.pid_namespace != 0) json.at("outer_pid_namespaces").get_to(task.outer_pid_namespaces);
  return task;
}

void WriteUsage(const Usage& usage, Json& json) {
  json["cpu_seconds"] = Seconds(usage.cpu_ns);
  json["context_switches"] = usage.switches;
  json["page_faults"] = usage.faults;
  Json raw = Json::object();
  for (size_t i = 0; i < kCounterCount; ++i) {
    const CounterReading& counter = usage.counters[i];
    json[CounterKey(i)] = OrNull(counter.Scaled());
    if (i % 2 == 1) json[kRatioKinds[i / 2].key] = OrNull(usage.RatioOf(i / 2));
    if (counter.enabled_ns == 0) continue;
    Json& reading = raw[CounterKey(i)];
    reading["value"] = counter.value;
    reading["enabled_ns"] = counter.enabled_ns;
    reading["running_ns"] = counter.running_ns;
  }
  json["coverage"] = OrNull(usage.Coverage());
  json["raw"] = std::move(raw);
}

Usage ReadUsage(const Json& json) {
  Usage usage = {static_cast<uint64_t>(Nanoseconds(json.at("cpu_seconds"))),
                 json.at("context_switches"), json.at("page_faults")};
  const Json& raw = json.at("raw");
  for (size_t i = 0; i < kCounterCount; ++i) {
    if (const auto found = raw.find(CounterKey(i)); found != raw.end()) {
      usage.counters[i] = {found->at("value"), found->at("enabled_ns"), found->at("running_ns")};
    }
  }
  return usage;
}

}  // namespace

std::string RowToJson(const CounterRow& row) {
  Json json = Json::object();
  // Growing would copy every key and value.
  json.get_ref<Json::object_t&>().reserve(32);
  json["start"] =
      absl::FormatTime(kTimeFormat, absl::FromUnixNanos(row.start_unix_ns), absl::UTCTimeZone());
  json["duration_s"] = Seconds(row.duration_ns);
  if (row.cpu) json["cpu"] = *row.cpu;
  if (!row.core_type.empty()) json["core_type"] = ValidUtf8(row.core_type);
  if (row.task) WriteTask(*row.task, json);
  if (row.process_start_ns != 0) json["process_start_ns"] = row.process_start_ns;
  WriteUsage(row.usage, json);
  if (row.throttling) {
    json["periods"] = row.throttling->periods;
    json["throttled_periods"] = row.throttling->throttled_periods;
    json["throttled_seconds"] = Seconds(row.throttling->throttled_ns);
  }
  return json.dump(-1, ' ', /*ensure_ascii=*/true) + "\n";
}

absl::StatusOr<CounterRow> RowFromJson(absl::string_view line) {
  const auto refuse = [](absl::string_view cause) {
    return absl::DataLossError(absl::StrCat("not a row of counters: ", cause));
  };
  if (line.size() > kMaxLineBytes) return refuse("the line is too long");
  try {
    const Json json = Json::parse(line.begin(), line.end());
    absl::Time start;
    if (!absl::ParseTime(kTimeFormat, json.at("start").get<std::string>(), &start, nullptr)) {
      return refuse("its start is not a time");
    }
    CounterRow row = {
        .start_unix_ns = absl::ToUnixNanos(start),
        .duration_ns = Nanoseconds(json.at("duration_s")),
        .core_type = json.value("core_type", ""),
        .task = ReadTask(json),
        .process_start_ns = json.value("process_start_ns", uint64_t{0}),
        .usage = ReadUsage(json),
    };
    if (json.contains("cpu")) row.cpu = json["cpu"].get<uint32_t>();
    if (json.contains("periods")) {
      row.throttling = {json["periods"], json.at("throttled_periods"),
                        static_cast<uint64_t>(Nanoseconds(json.at("throttled_seconds")))};
    }
    return row;
  } catch (const Json::exception& error) {
    return refuse(error.what());
  }
}

}  // namespace wideprof
