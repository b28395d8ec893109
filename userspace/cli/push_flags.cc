#include "userspace/cli/push_flags.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/units.h"
#include "userspace/cli/text_table.h"
#include "userspace/push/pusher.h"

namespace wideprof {

void PushFlags::AppendTo(std::vector<Flag>& flags) {
  flags.insert(
      flags.end(),
      {
          {"--push", "URL", "Send to an OTLP/HTTP receiver (-f otlp) or Pyroscope (-f pprof)",
           &url_},
          {"--timeout", "DURATION", "Give up when a request has failed for so long", &timeout_},
          {"--headers-file", "FILE", "Headers to send, as \"Name: value\" on each line",
           &headers_file_},
          {"--allow-plain-http", "", "Send credentials to another machine without TLS",
           &allows_plain_http_},
      });
  credentials_.AppendTo(flags, "the receiver");
}

absl::StatusOr<push::Receiver> PushFlags::ParseReceiver(absl::string_view format) const {
  if (url_.empty()) return absl::InvalidArgumentError("headers and credentials go with --push URL");
  const std::optional<push::Protocol> protocol = push::ParseProtocol(format);
  if (!protocol && !format.empty()) {
    return absl::InvalidArgumentError("--push goes with -f otlp, or -f pprof for Pyroscope");
  }
  absl::StatusOr<push::Receiver> receiver = push::ParseReceiver(url_, protocol);
  RETURN_IF_ERROR(WithContext(receiver.status(), "--push"));
  ASSIGN_OR_RETURN(receiver->credentials, credentials_.Parse());
  if (!headers_file_.empty()) {
    ASSIGN_OR_RETURN(receiver->headers, push::ReadHeadersFile(headers_file_));
  }
  RETURN_IF_ERROR(push::AddFromEnvironment(*receiver));
  if (!allows_plain_http_ && push::ExposesCredentials(*receiver)) {
    return absl::InvalidArgumentError(
        "the headers or the token would cross the network unencrypted: use https://, or "
        "--allow-plain-http");
  }
  return receiver;
}

absl::StatusOr<int64_t> PushFlags::ParseTimeoutNs() const {
  absl::StatusOr<int64_t> ns = ParseDurationNs(timeout_, kSecondNs);
  RETURN_IF_ERROR(WithContext(ns.status(), "--timeout"));
  return ns;
}

absl::StatusOr<int> PushAndReport(push::Receiver receiver, int64_t timeout_ns, Profile profile) {
  push::PushOptions options = {.retry_limit_ns = timeout_ns, .on_notice = PrintNotice};
  options.request_limit_ns = std::min(options.request_limit_ns, timeout_ns);
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  ASSIGN_OR_RETURN(const auto pusher, push::Pusher::Create(*loop, std::move(receiver), options));
  pusher->Add(std::move(profile));
  while (!pusher->idle()) loop->RunOnce(INT64_MAX);
  const push::PushCounts& counts = pusher->counts();
  const std::string sent = absl::StrCat("sent ", FormatCountOf(counts.samples_sent, "sample"),
                                        " in ", FormatCountOf(counts.requests, "request"));
  if (counts.profiles_dropped != 0) {
    return WithContext(counts.last_failure,
                       absl::StrCat(sent, ", and dropped ", FormatCount(counts.samples_dropped)));
  }
  if (counts.profiles_rejected != 0) {
    return absl::DataLossError(absl::StrCat(sent, ", of which the receiver rejected ",
                                            FormatCountOf(counts.profiles_rejected, "profile")));
  }
  PrintNotice(sent);
  return 0;
}

}  // namespace wideprof
