#include "gatekeeper/push/spool_pusher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gatekeeper/spool/folder.h"
#include "userspace/base/backoff.h"

namespace wideprof {
namespace {

constexpr int64_t kJobTimeLimitNs = 3600 * kSecondNs;

}  // namespace

SpoolPusher::SpoolPusher(EventLoop& loop, JobRunner& runner, const Spool& spool, Folders folders,
                         std::function<void(absl::string_view)> log)
    : jobs_(loop, runner, 1),
      spool_(spool),
      log_(std::move(log)),
      order_{.host_id = spool.host_id(),
             .spool_folder = spool.folder(),
             .binary_cache_folder = std::move(folders.binary_cache),
             .cursor_path = folders.state + "/push-cursor"} {}

void SpoolPusher::Apply(const PushConfig& config) {
  if (config == order_.config) return;
  if (config.url != order_.config.url) cursor_ = ReadPushCursor(order_.cursor_path, config.url);
  order_.config = config;
  retry_ns_ = 0;
}

void SpoolPusher::SkipDroppedWindows() {
  const SpoolListing listing = spool_.index().ListAfter(cursor_, 1);
  for (const SpoolGap& gap : listing.gaps) dropped_ += gap.last - gap.first + 1;
  cursor_ = listing.next;
  if (!listing.windows.empty()) --cursor_.sequence;
}

void SpoolPusher::Work() {
  if (order_.config.url.empty() && jobs_.idle()) return;
  const int64_t now_ns = MonotonicNs();
  jobs_.Expire(now_ns);
  if (now_ns >= retry_ns_) retry_ns_ = 0;
  if (!jobs_.idle() || order_.config.url.empty()) return;
  SkipDroppedWindows();
  if (retry_ns_ != 0 || cursor_.sequence + 1 >= spool_.index().next_sequence) return;

  order_.window = spool_.index().ListAfter(cursor_, 1).windows.front();
  const auto on_reply = [this, url = order_.config.url, window = order_.window.cursor](
                            absl::string_view reply) { OnNews(url, window, reply); };
  const auto on_end = [this](bool) {
    if (std::exchange(awaits_dump_, false)) OnFailure("the job that pushes could not finish");
  };
  awaits_dump_ = true;
  if (!jobs_.Start({RunPushJob, order_.Serialize(), {}, kJobTimeLimitNs, on_reply, on_end}))
    on_end(false);
}

int64_t SpoolPusher::next_work_ns() const {
  return retry_ns_ == 0 || order_.config.url.empty() ? INT64_MAX : retry_ns_;
}

void SpoolPusher::OnNews(const std::string& url, const SpoolCursor& window,
                         absl::string_view reply) {
  awaits_dump_ = false;
  if (url != order_.config.url) return;
  switch (*TakeJobMessageHead<PushNews>(reply)) {
    case PushNews::kDumpSent:
      ++sent_;
      cursor_ = window;
      if (std::exchange(failures_in_a_row_, 0) != 0) log_("pushing works again");
      return;
    case PushNews::kDumpDropped:
      ++dropped_;
      cursor_ = window;
      return log_(absl::StrCat("window ", window.ToString(), " is not pushed: ", reply));
    case PushNews::kDumpFailed:
      return OnFailure(reply);
    case PushNews::kBinarySent:
      ++binaries_sent_;
      return;
    case PushNews::kBinaryFailed:
      ++binaries_failed_;
      return;
  }
}

void SpoolPusher::OnFailure(absl::string_view cause) {
  ++failures_;
  if (++failures_in_a_row_ == 1) log_(absl::StrCat("can't push, and will keep trying: ", cause));
  const int64_t timeout_ns = order_.config.timeout_ns;
  retry_ns_ = MonotonicNs() +
              BackoffNs(failures_in_a_row_, timeout_ns / 30, 2 * timeout_ns, RandomNumber());
}

void SpoolPusher::AddMetrics(MetricsText& text) const {
  if (order_.config.url.empty()) return;
  text.Family("push_windows_total", "Windows that the collector got, or never will.", "fate")
      .Value("sent", sent_)
      .Value("dropped", dropped_);
  text.Family("push_backlog_windows", "Windows that wait in the spool for the collector.")
      .Value(spool_.index().ListAfter(cursor_, SIZE_MAX).windows.size());
  text.Family("push_failures_total", "Pushes of a window that will be tried again.")
      .Value(failures_);
  text.Family("push_binaries_total", "Binaries that the collector asked for.", "fate")
      .Value("sent", binaries_sent_)
      .Value("failed", binaries_failed_);
}

}  // namespace wideprof
