// The SQL console.
#include "userspace/fleet/server/json.h"
#include "userspace/fleet/server/routes.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxShownRows = 10'000;
constexpr size_t kMaxCsvRows = 1'000'000;

struct SqlRequest {
  std::string sql;
  std::string format = "json";
};

absl::StatusOr<SqlRequest> ParseRequest(const std::string& body) {
  const Json json = Json::parse(body, nullptr, /*allow_exceptions=*/false);
  SqlRequest request;
  for (const auto& [key, text] : {std::pair("sql", &request.sql), {"format", &request.format}}) {
    const auto value = json.find(key);
    if (value != json.end()) *text = value->is_string() ? value->get<std::string>() : "";
  }
  if (!request.sql.empty() && (request.format == "json" || request.format == "csv")) return request;
  return absl::InvalidArgumentError(
      R"(send {"sql": "SELECT ..."}, with "format": "json" or "csv" if you like)");
}

}  // namespace

Reply PostQuery(const Call& call) {
  ASSIGN_OR_RETURN(const SqlRequest request, ParseRequest(call.request.body));
  const bool is_csv = request.format == "csv";
  const SqlLimits limits = {.time_ns = call.site.config.sql_timeout_ns,
                            .memory_bytes = call.site.config.sql_memory_bytes,
                            .max_rows = is_csv ? kMaxCsvRows : kMaxShownRows};
  const int64_t start_ns = MonotonicNs();
  ASSIGN_OR_RETURN(const SqlResult result,
                   call.site.console->Sql(call.site.runner, request.sql, limits, call.stop));
  if (is_csv) {
    if (!result.is_cut) return Attachment("query.csv", kCsvType, FormatCsv(result));
    return absl::ResourceExhaustedError("the result has over a million rows: add a LIMIT");
  }
  Json columns = Json::array();
  for (const SqlResult::Column& column : result.columns) columns.push_back(column.name);
  // The rows are JSON already, with every digit of their numbers.
  HttpResponse response = JsonContent({{"columns", columns},
                                       {"truncated", result.is_cut},
                                       {"seconds", (MonotonicNs() - start_ns) / 1e9}});
  response.body.insert(1, absl::StrCat("\"rows\":", FormatJsonRows(result), ","));
  return response;
}

}  // namespace wideprof::fleet
