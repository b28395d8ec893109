#include "userspace/cli/daemon_stream.h"

#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "userspace/base/units.h"
#include "userspace/cli/daemon_flags.h"
#include "userspace/client/client.h"

namespace wideprof {
namespace {

// For the daemon to begin, and to finish once it should have.
constexpr int64_t kPatienceNs = 30 * kSecondNs;

class Stream {
 public:
  Stream(const client::Endpoint& daemon, MeasuredRun& run, const StreamSink& sink,
         client::Client& client)
      : daemon_(daemon), run_(run), sink_(sink), client_(client) {}

  absl::StatusOr<StreamEnd> Run(const api::Call& call) {
    const auto transfer = client_.Start(
        daemon_, call,
        {[this](const api::Headers& headers) { return OnBegin(headers); }, sink_.on_bytes,
         [this](absl::Status status) { outcome_ = std::move(status); }});
    RETURN_IF_ERROR(transfer.status());
    for (int64_t wake_ns = INT64_MAX; !outcome_;) {
      if (!is_ending_) {
        is_ending_ = !run_.Continue(std::min(wake_ns, deadline_ns_));
        if (is_ending_ && !outcome_) RETURN_IF_ERROR(BeginToEnd());
      } else {
        const int interrupts = run_.interrupts();
        run_.loop().RunOnce(std::min(wake_ns, deadline_ns_));
        // The first may be on its way still, if it is what ended COMMAND.
        if (run_.interrupts() > std::max(interrupts, 1))
          return absl::CancelledError("interrupted before the daemon had finished");
      }
      if (outcome_) break;
      if (MonotonicNs() >= deadline_ns_)
        return absl::DeadlineExceededError(
            absl::StrCat("the daemon at ", daemon_.name(), " does not answer"));
      if (grant_ && sink_.on_turn) {
        ASSIGN_OR_RETURN(wake_ns, sink_.on_turn());
      }
    }
    RETURN_IF_ERROR(WithCuresIfAbsent(*outcome_));
    if (is_ending_) return StreamEnd::kAsAsked;
    return MonotonicNs() >= earliest_full_end_ns_ ? StreamEnd::kTimeIsUp : StreamEnd::kEarly;
  }

 private:
  absl::Status OnBegin(const api::Headers& headers) {
    grant_ = api::ParseGrant(headers);
    deadline_ns_ = INT64_MAX;
    if (const std::optional<int64_t> ns = grant_->duration_ns) {
      deadline_ns_ = MonotonicNs() + *ns + kPatienceNs;
      // The daemon's clock started after we asked, and may run a little fast.
      earliest_full_end_ns_ = asked_ns_ + *ns - *ns / 1000 - kMillisecondNs;
    }
    return sink_.on_grant(*grant_);
  }

  absl::Status BeginToEnd() {
    if (!grant_) return absl::CancelledError("it was over before the daemon had begun");
    deadline_ns_ = MonotonicNs() + kPatienceNs;
    AskToEnd();
    return absl::OkStatus();
  }

  // It asks until the stream ends: the daemon may have had no room for the connection.
  void AskToEnd() {
    const auto ask_again = [this](const absl::StatusOr<std::string>& answer) {
      if (!answer.ok())
        retry_ = run_.loop().At(MonotonicNs() + kSecondNs / 2, [this] { AskToEnd(); });
    };
    auto transfer = client_.Start(daemon_, api::ToCall(api::EndRequest{grant_->request_id}),
                                  client::WholeBody(4096, ask_again));
    if (!transfer.ok()) return ask_again(transfer.status());
    ending_ = *std::move(transfer);
  }

  const client::Endpoint& daemon_;
  MeasuredRun& run_;
  const StreamSink& sink_;
  client::Client& client_;
  const int64_t asked_ns_ = MonotonicNs();
  int64_t deadline_ns_ = asked_ns_ + kPatienceNs;
  int64_t earliest_full_end_ns_ = INT64_MAX;
  bool is_ending_ = false;
  std::optional<api::Grant> grant_;
  std::optional<absl::Status> outcome_;
  std::unique_ptr<client::Client::Transfer> ending_;
  EventLoop::Watch retry_;
};

}  // namespace

absl::StatusOr<StreamEnd> StreamFromDaemon(const client::Endpoint& daemon,
                                           const api::Request& request, MeasuredRun& run,
                                           const StreamSink& sink) {
  ASSIGN_OR_RETURN(const auto client, client::Client::Create(run.loop()));
  return Stream(daemon, run, sink, *client).Run(api::ToCall(request));
}

absl::Status MeasureThroughDaemon(const client::Endpoint& daemon, const api::Request& request,
                                  MeasuredRun& run, StreamSink sink) {
  int64_t granted_ns = 0;
  sink.on_grant = [&, on_grant = sink.on_grant](const api::Grant& grant) {
    granted_ns = grant.duration_ns.value_or(0);
    for (const std::string& notice : grant.notices) PrintNotice(notice);
    RETURN_IF_ERROR(on_grant(grant));
    return run.ReleaseCommand();
  };
  ASSIGN_OR_RETURN(const StreamEnd end, StreamFromDaemon(daemon, request, run, sink));
  const char* clear_line = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";  // of any progress
  const char* command = run.command_runs() ? "; the command goes on" : "";
  if (end == StreamEnd::kEarly) {
    std::fputs(clear_line, stderr);
    PrintNotice(absl::StrCat(kEndedEarly, command));
  } else if (end == StreamEnd::kTimeIsUp && granted_ns < run.duration_ns().value_or(INT64_MAX)) {
    std::fputs(clear_line, stderr);
    PrintNotice(absl::StrCat("the daemon's limit ended it after ",
                             FormatDurationNs(static_cast<double>(granted_ns)), command));
  }
  return absl::OkStatus();
}

std::string DescribeGrantedTarget(const api::Grant& grant, const client::Endpoint& daemon) {
  return absl::StrCat(grant.target, daemon.url.empty() ? "" : " on ", daemon.url);
}

}  // namespace wideprof
