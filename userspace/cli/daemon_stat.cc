#include "userspace/cli/daemon_stat.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "userspace/base/text.h"
#include "userspace/cli/daemon_stream.h"
#include "userspace/client/client.h"
#include "userspace/counters/row_json.h"

namespace wideprof {
namespace {

constexpr size_t kMaxLineBytes = 64 << 10;
// An interval's rows are sent together and have no mark after them, so a pause ends them.
constexpr int64_t kPauseNs = 30 * kMillisecondNs;
constexpr size_t kMaxHostsAtOnce = 200;  // each takes up to three of the usual 1,024 descriptors
constexpr int64_t kHostPatienceNs = 15 * kSecondNs;

absl::StatusOr<std::vector<CounterRow>> ParseRows(absl::string_view lines) {
  std::vector<CounterRow> rows;
  for (const absl::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
    ASSIGN_OR_RETURN(rows.emplace_back(), RowFromJson(line));
  }
  return rows;
}

absl::StatusOr<std::vector<CounterRow>> RowsOfHost(const absl::StatusOr<std::string>& body) {
  RETURN_IF_ERROR(body.status());
  if (body->empty()) return absl::NotFoundError("no task of the target ran");
  return ParseRows(*body);
}

std::string JsonString(absl::string_view text) {
  return nlohmann::json(ValidUtf8(text)).dump(-1, ' ', /*ensure_ascii=*/true);
}

}  // namespace

absl::Status CountThroughDaemon(
    const client::Endpoint& daemon, const api::StatRequest& request, MeasuredRun& run,
    const std::function<absl::Status()>& on_accepted,
    const std::function<absl::Status(std::vector<CounterRow>)>& on_rows) {
  std::string partial_line;
  std::vector<CounterRow> interval;
  std::optional<int64_t> last_bytes_ns;
  const auto pass_on = [&] { return on_rows(std::exchange(interval, {})); };

  const auto on_grant = [&](const api::Grant& grant) {
    RETURN_IF_ERROR(on_accepted());
    PrintNotice(absl::StrCat("counting ", DescribeGrantedTarget(grant, daemon), ", ",
                             run.DescribeEnd(grant.duration_ns)));
    return absl::OkStatus();
  };
  const auto on_bytes = [&](absl::string_view bytes) {
    last_bytes_ns = MonotonicNs();
    absl::StrAppend(&partial_line, bytes);
    const size_t whole = partial_line.rfind('\n') + 1;
    ASSIGN_OR_RETURN(std::vector<CounterRow> rows, ParseRows({partial_line.data(), whole}));
    partial_line.erase(0, whole);
    for (CounterRow& row : rows) {
      if (!interval.empty() && interval[0].start_unix_ns != row.start_unix_ns)
        RETURN_IF_ERROR(pass_on());
      interval.push_back(std::move(row));
    }
    return partial_line.size() <= kMaxLineBytes
               ? absl::OkStatus()
               : absl::DataLossError("the daemon sent a line that is too long");
  };
  const auto on_turn = [&]() -> absl::StatusOr<int64_t> {
    if (!request.interval_ns || interval.empty() || !partial_line.empty()) return INT64_MAX;
    if (MonotonicNs() < *last_bytes_ns + kPauseNs) return *last_bytes_ns + kPauseNs;
    RETURN_IF_ERROR(pass_on());
    return INT64_MAX;
  };
  RETURN_IF_ERROR(MeasureThroughDaemon(daemon, request, run, {on_grant, on_bytes, on_turn}));
  return interval.empty() && last_bytes_ns ? absl::OkStatus() : pass_on();
}

absl::StatusOr<std::vector<HostRows>> CountOnHosts(const std::vector<client::InventoryHost>& hosts,
                                                   const client::Credentials& credentials,
                                                   const api::StatRequest& request) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  ASSIGN_OR_RETURN(const auto client, client::Client::Create(*loop));
  std::vector<HostRows> answers(hosts.size());
  std::map<size_t, std::unique_ptr<client::Client::Transfer>> running;
  for (size_t next = 0; next < hosts.size() || !running.empty(); loop->RunOnce(INT64_MAX)) {
    for (; next < hosts.size() && running.size() < kMaxHostsAtOnce; ++next) {
      const auto on_end = [&, index = next](const absl::StatusOr<std::string>& body) {
        answers[index] = {hosts[index].name, RowsOfHost(body)};
        running.erase(index);
      };
      ASSIGN_OR_RETURN(running[next],
                       client->Start({.url = hosts[next].url, .credentials = credentials},
                                     api::ToCall(request), client::WholeBody(kMaxLineBytes, on_end),
                                     *request.duration_ns + kHostPatienceNs));
    }
  }
  return answers;
}

std::string HostRowsToJson(const std::vector<HostRows>& hosts) {
  std::string lines;
  for (const auto& [host, rows] : hosts) {
    const std::string opening = absl::StrCat(R"({"host":)", JsonString(host), ",");
    if (!rows.ok()) {
      absl::StrAppend(
          &lines, opening, R"("error":)", JsonString(rows.status().message()),
          R"(,"cpu_seconds":null,"cycles":null,"instructions":null,"cpi":null,"coverage":null})",
          "\n");
      continue;
    }
    for (const CounterRow& row : *rows) absl::StrAppend(&lines, opening, RowToJson(row).substr(1));
  }
  return lines;
}

}  // namespace wideprof
