#include "userspace/cli/daemon_record.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/units.h"
#include "userspace/cli/daemon_flags.h"
#include "userspace/cli/daemon_stream.h"
#include "userspace/client/client.h"
#include "userspace/profile/filter.h"

namespace wideprof {
namespace {

constexpr int64_t kDayNs = 24 * 3600 * kSecondNs;

// A time of day is the one in the 24 hours that begin at `day_start_ns`.
absl::StatusOr<int64_t> ParseMoment(absl::string_view flag, const std::string& text, int64_t now_ns,
                                    int64_t day_start_ns) {
  Profile day;
  // Whole microseconds, which is what a moment is counted in.
  now_ns -= now_ns % 1000;
  day_start_ns -= day_start_ns % 1000;
  day.header.start_unix_ns = absl::StartsWith(text, "-") ? now_ns - kDayNs : day_start_ns;
  day.totals.duration_ns = kDayNs;
  const absl::StatusOr<int64_t> us = ParseMomentUs(text, day, absl::LocalTimeZone());
  // A bare duration counts from a dump's start, and there is no dump yet.
  if (!us.ok() || text == "0" || text == "0s" || ParseDurationNs(text, 1).ok()) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, ": \"", text,
        "\" is not a time such as 02:30, \"2027-01-01 02:30\", 2027-01-01T02:30:00Z or -2h"));
  }
  return absl::ToUnixNanos(std::max(
      absl::UnixEpoch(), absl::FromUnixNanos(day.header.start_unix_ns) + absl::Microseconds(*us)));
}

absl::Status RequireWhole(const client::Tally& tally) {
  return tally.header && tally.is_whole ? absl::OkStatus()
                                        : absl::DataLossError("the daemon's dump has no end");
}

}  // namespace

absl::Status RecordThroughDaemon(const client::Endpoint& daemon, api::ProfileRequest request,
                                 MeasuredRun& run, RecordOutput& output) {
  request.duration_ns = run.duration_ns();
  request.target = run.request();
  request.is_command = run.targets_command();
  client::DumpTally dump;
  const client::Tally& tally = dump.tally();
  std::vector<std::string> announced;
  const auto on_grant = [&](const api::Grant& grant) {
    announced = grant.notices;
    RETURN_IF_ERROR(output.Open());
    std::vector<std::string> rates;
    const uint32_t hertz =
        request.period != 0 ? 0 : grant.frequency_hz.value_or(request.frequency_hz);
    rates.reserve(request.events.size());
    for (const std::string& event : request.events) {
      rates.push_back(DescribeRate(event, hertz, request.period));
    }
    output.Announce(DescribeGrantedTarget(grant, daemon), absl::StrJoin(rates, ", "),
                    run.DescribeEnd(grant.duration_ns));
    return absl::OkStatus();
  };
  const auto on_bytes = [&](absl::string_view bytes) {
    RETURN_IF_ERROR(output.Append(bytes));
    return dump.Add(bytes);
  };
  const auto on_turn = [&] {
    output.ShowProgress(tally.samples != 0 ? std::optional(tally.samples) : std::nullopt);
    return output.next_progress_ns();
  };
  absl::Status status = MeasureThroughDaemon(daemon, request, run, {on_grant, on_bytes, on_turn});
  if (status.ok()) status = RequireWhole(tally);
  if (!status.ok()) return tally.header ? output.FailMidway(status) : output.Abandon(status);
  for (const std::string& notice : tally.totals.notices) {
    if (std::ranges::count(announced, notice) == 0) PrintNotice(notice);
  }
  output.Succeed(tally, "in the daemon");
  return absl::OkStatus();
}

void HistoryFlags::AppendTo(std::vector<Flag>& flags) {
  flags.insert(flags.end(),
               {
                   {"--last", "DURATION",
                    "Fetch what the daemon has kept of the time just past, such as 10m", &last},
                   {"--from", "TIME",
                    "Or from this time: 02:30, \"2027-01-01 02:30\", RFC 3339 or -2h", &from},
                   {"--to", "TIME", "Up to this time (default: now)", &to},
               });
}

absl::StatusOr<api::HistoryRequest> HistoryFlags::Parse() const {
  api::HistoryRequest request;
  if (!last.empty()) {
    if (!from.empty() || !to.empty())
      return absl::InvalidArgumentError("give either --last, or --from and --to");
    const absl::StatusOr<int64_t> ns = ParseDurationNs(last, kSecondNs);
    RETURN_IF_ERROR(WithContext(ns.status(), "--last"));
    request.last_ns = *ns;
  }
  const int64_t now_ns = UnixNs();
  if (!from.empty()) {
    ASSIGN_OR_RETURN(request.from_unix_ns, ParseMoment("--from", from, now_ns, now_ns - kDayNs));
    if (*request.from_unix_ns >= now_ns)
      return absl::InvalidArgumentError("--from is in the future");
  }
  if (!to.empty()) {
    ASSIGN_OR_RETURN(
        request.to_unix_ns,
        ParseMoment("--to", to, now_ns, request.from_unix_ns.value_or(now_ns - kDayNs)));
    // A time of day before --from has been taken for the next day's.
    const bool has_wrapped =
        *request.to_unix_ns > now_ns + kDayNs / 2 && to.size() <= sizeof "02:30:00";
    if (has_wrapped || *request.to_unix_ns <= request.from_unix_ns.value_or(0))
      return absl::InvalidArgumentError("--to must be later than --from");
  }
  return request;
}

absl::Status FetchHistory(const client::Endpoint& daemon, api::HistoryRequest request,
                          MeasuredRun& run, RecordOutput& output) {
  request.target = run.request();
  client::DumpTally dump;
  std::vector<std::string> notices;
  std::optional<absl::Status> outcome;
  const auto on_begin = [&](const api::Headers& headers) {
    notices = api::ParseGrant(headers).notices;
    return output.Open();
  };
  const auto on_bytes = [&](absl::string_view bytes) {
    RETURN_IF_ERROR(output.Append(bytes));
    return dump.Add(bytes);
  };
  ASSIGN_OR_RETURN(const auto client, client::Client::Create(run.loop()));
  const auto transfer = client->Start(
      daemon, api::ToCall(request),
      {on_begin, on_bytes, [&](absl::Status status) { outcome = std::move(status); }});
  RETURN_IF_ERROR(transfer.status());
  while (!outcome && run.interrupts() == 0) run.loop().RunOnce(INT64_MAX);
  absl::Status status = outcome.value_or(absl::CancelledError("interrupted"));
  if (absl::IsFailedPrecondition(status))
    return WithContext(status, "only wideprofd keeps history");
  if (status.ok()) status = RequireWhole(dump.tally());
  // It can be fetched again, so a part is not worth an older file.
  if (!status.ok()) return output.Abandon(status);
  for (const std::string& notice : dump.tally().totals.notices) {
    if (std::ranges::count(notices, notice) == 0) notices.push_back(notice);
  }
  for (const std::string& notice : notices) PrintNotice(notice);
  if (dump.tally().samples == 0)
    PrintNotice(absl::StrCat("nothing was sampled then of ", dump.tally().header->target));
  output.Succeed(dump.tally(), "");
  return absl::OkStatus();
}

}  // namespace wideprof
