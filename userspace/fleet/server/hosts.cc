// How each host, and collecting from it, fares.
#include <map>

#include "absl/time/time.h"
#include "userspace/base/durable.h"
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

// By when dumps were received, which no host's clock can move.
constexpr char kHostsSql[] = R"(
WITH recent AS (
  FROM stored_dumps WHERE received >= (SELECT max(received) FROM stored_dumps) - INTERVAL 24 HOUR
), lacking AS (
  SELECT d.host, b.name, sum(l.count) AS samples
  FROM stored_leaves l
  JOIN stored_binaries b ON b.shard = l.shard AND b.id = l.binary_id
  JOIN recent d ON d.dump = l.dump
  WHERE b.kind = 0 AND NOT b.has_symbols GROUP BY ALL
), missing AS (
  SELECT host, sum(samples) AS samples, list(name ORDER BY samples DESC, name)[:5] AS names
  FROM lacking GROUP BY host
), sums AS (
  SELECT host, arg_max(platform, received) AS platform, arg_max(labels, received) AS labels,
    max(received) AS received, sum(samples) AS samples, sum(lost) AS lost,
    sum(complete) / nullif(sum(samples + lost), 0) AS completeness,
    sum(cost_ns) / nullif(sum(CAST(duration_ns AS DOUBLE) * cpus), 0) AS overhead
  FROM recent GROUP BY host
)
SELECT host AS name, platform, labels, epoch_ms(received) // 1000 AS last_contact, s.samples, lost,
  completeness, overhead, coalesce(m.samples, 0) / nullif(s.samples, 0) AS unnamed,
  coalesce(m.names, []) AS missing_symbols
FROM sums s LEFT JOIN missing m USING (host))";

Json UnheardHost(const std::string& name) {
  return {{"name", name},        {"platform", ""},          {"labels", Json::object()},
          {"error", nullptr},    {"last_contact", nullptr}, {"gaps", 0},
          {"samples", 0},        {"completeness", nullptr}, {"lost", 0},
          {"overhead", nullptr}, {"unnamed", nullptr},      {"missing_symbols", Json::array()}};
}

// `record` is a row of the collector's hosts.json. A host that is pulled and also pushes has two.
void AddRecord(const Json& record, Json& host) {
  host["labels"].update(record.at("labels"));
  host["gaps"] = host["gaps"].get<uint64_t>() + record.at("missed_windows").get<uint64_t>();
  if (!record.at("last_error").is_null()) host["error"] = record["last_error"];
  const Json& contact = record.at("last_contact");
  absl::Time time;
  if (contact.is_string() &&
      absl::ParseTime(absl::RFC3339_full, contact.get<std::string>(), &time, nullptr)) {
    // Null is less than any number.
    host["last_contact"] = std::max(host["last_contact"], Json(absl::ToUnixSeconds(time)));
  }
}

absl::Status AddRecords(const std::string& path,
                        absl::FunctionRef<Json&(const std::string&)> host_named) {
  if (!PathExists(path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, size_t{1} << 30));
  try {
    const Json state = Json::parse(text);
    for (const Json& record : state.at("hosts")) {
      if (record.at("listed") == true || record.at("pushes") == true)
        AddRecord(record, host_named(record.at("name")));
    }
  } catch (const Json::exception& error) {
    return absl::DataLossError(absl::StrCat(path, " is damaged: ", error.what(), ". Remove it"));
  }
  return absl::OkStatus();
}

}  // namespace

Reply GetHosts(const Call& call) {
  const SqlLimits limits = {.time_ns = call.site.config.query_timeout_ns, .max_rows = 1'000'000};
  ASSIGN_OR_RETURN(const SqlResult sums,
                   call.engine().Sql(call.site.runner, kHostsSql, limits, call.stop));
  std::map<std::string, Json> hosts;
  const auto host = [&](const std::string& name) -> Json& {
    return hosts.try_emplace(name, UnheardHost(name)).first->second;
  };
  for (const Json& row : Json::parse(FormatJson(sums))) host(row.at("name")).update(row);
  RETURN_IF_ERROR(AddRecords(call.site.store + "/hosts.json", host));
  Json rows = Json::array();
  for (auto& [name, row] : hosts) rows.push_back(std::move(row));
  return JsonContent({{"now", UnixNs() / kSecondNs}, {"rows", std::move(rows)}});
}

}  // namespace wideprof::fleet
