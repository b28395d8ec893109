#include "userspace/push/pusher.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "exporters/otlp/otlp.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"

namespace wideprof::push {
namespace {

constexpr size_t kMaxAnswerBytes = 1 << 20;
constexpr size_t kMaxMessageColumns = 400;

// OTLP forbids repeating a request after any other status. 0 is for no answer.
bool MayPassLater(Protocol protocol, int status) {
  return status == 0 || status == 429 || (status >= 502 && status <= 504) ||
         (protocol == Protocol::kPyroscope && status == 500);
}

// Seconds, or a date. 0 if it is neither.
int64_t ParseRetryAfterNs(const std::string& text) {
  absl::Duration wait;
  if (uint32_t seconds = 0; absl::SimpleAtoi(text, &seconds)) {
    wait = absl::Seconds(seconds);
  } else if (absl::Time date; absl::ParseTime("%a, %d %b %Y %H:%M:%S GMT", text, &date, nullptr)) {
    wait = date - absl::Now();
  }
  return absl::ToInt64Nanoseconds(std::clamp(wait, absl::ZeroDuration(), absl::Hours(1)));
}

std::string OneLine(absl::string_view text) {
  return Shorten(Printable(absl::StripAsciiWhitespace(text)), kMaxMessageColumns);
}

// With the code that picks the exit status.
absl::Status Explained(Protocol protocol, const absl::Status& failure) {
  const int status = client::HttpStatusOf(failure);
  if (status == 0) return failure;
  const std::string body = client::BodyOf(failure);
  std::string cause = protocol == Protocol::kOtlp ? ParseOtlpRefusal(body) : "";
  cause = OneLine(cause.empty() ? body : cause);
  const std::string text =
      absl::StrCat("the receiver answered ", status, cause.empty() ? "" : ": ", cause,
                   status == 404 ? ". Check the URL, and that it takes profiles" : "");
  if (status == 401 || status == 403) return absl::PermissionDeniedError(text);
  return status == 429 ? absl::ResourceExhaustedError(text) : absl::UnavailableError(text);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pusher>> Pusher::Create(EventLoop& loop, Receiver receiver,
                                                       PushOptions options) {
  std::unique_ptr<Pusher> pusher(new Pusher(loop, std::move(receiver), std::move(options)));
  ASSIGN_OR_RETURN(pusher->client_, client::Client::Create(loop));
  return pusher;
}

void Pusher::Add(Profile profile) {
  if (profile.samples.empty()) return;
  queued_bytes_ += queue_.emplace_back(receiver_, std::move(profile)).bytes();
  if (queue_.size() == 1) SendAt(0);
  // The first may be on its way, and then nobody could tell whether it was lost.
  while (queued_bytes_ > options_.max_queue_bytes && queue_.size() > 2) {
    Drop(std::next(queue_.begin()), absl::ResourceExhaustedError("the receiver is too far behind"));
  }
}

void Pusher::SendAt(int64_t time_ns) {
  timer_ = loop_.At(time_ns, [this] { Send(); });
}

void Pusher::Send() {
  if (queue_.empty()) return;
  if (!first_try_ns_) first_try_ns_ = MonotonicNs();
  const auto on_end = [this](const absl::StatusOr<std::string>& answer) {
    answer.ok() ? OnAccepted(*answer) : OnFailed(answer.status());
    transfer_.reset();
  };
  auto transfer =
      client_->Start(queue_.front().MakeRequest(), client::WholeBody(kMaxAnswerBytes, on_end),
                     options_.request_limit_ns);
  if (!transfer.ok()) return Drop(queue_.begin(), transfer.status());
  transfer_ = *std::move(transfer);
}

void Pusher::OnAccepted(absl::string_view body) {
  const OtlpPartialSuccess partial =
      receiver_.protocol == Protocol::kOtlp ? ParseOtlpResponse(body) : OtlpPartialSuccess();
  if (partial.rejected_profiles != 0) {
    Notice(absl::StrCat("the receiver rejected ", partial.rejected_profiles,
                        " of a request's profiles: ", OneLine(partial.message)));
  } else if (!partial.message.empty()) {
    Notice(absl::StrCat("the receiver warns: ", OneLine(partial.message)));
  }
  counts_.profiles_rejected += partial.rejected_profiles;
  ++counts_.requests;
  counts_.samples_sent += queue_.front().samples_in_request();
  queue_.front().Advance();
  first_try_ns_.reset();
  wait_ns_ = 0;
  queue_.front().done() ? Remove(queue_.begin()) : SendAt(0);
}

void Pusher::OnFailed(const absl::Status& failure) {
  const int status = client::HttpStatusOf(failure);
  if (status == 413 && queue_.front().Shrink()) return SendAt(0);
  const absl::Status explained = Explained(receiver_.protocol, failure);
  const int64_t now_ns = MonotonicNs();
  wait_ns_ = std::clamp(2 * wait_ns_, options_.first_wait_ns, options_.longest_wait_ns);
  // The clock's low digits spread out senders that failed together.
  const int64_t delay_ns = std::max(ParseRetryAfterNs(client::RetryAfterOf(failure)),
                                    wait_ns_ - now_ns % 1000 * wait_ns_ / 2000);
  // An answer that is too long is of a request that was accepted.
  if (absl::IsOutOfRange(failure) && status == 0) return OnAccepted("");
  if (!MayPassLater(receiver_.protocol, status) ||
      now_ns + delay_ns - first_try_ns_.value_or(now_ns) > options_.retry_limit_ns) {
    return Drop(queue_.begin(), explained);
  }
  ++counts_.retries;
  Notice(absl::StrCat(explained.message(), ". Trying again in ", FormatDurationNs(delay_ns)));
  SendAt(now_ns + delay_ns);
}

void Pusher::Drop(std::list<Pieces>::iterator profile, const absl::Status& why) {
  counts_.samples_dropped += profile->samples_left();
  ++counts_.profiles_dropped;
  counts_.last_failure = why;
  Remove(profile);
}

void Pusher::Remove(std::list<Pieces>::iterator profile) {
  if (profile == queue_.begin()) {
    first_try_ns_.reset();
    wait_ns_ = 0;
    SendAt(0);
  }
  queued_bytes_ -= profile->bytes();
  queue_.erase(profile);
}

void Pusher::Notice(absl::string_view text) const {
  if (options_.on_notice) options_.on_notice(text);
}

}  // namespace wideprof::push
