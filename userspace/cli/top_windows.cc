#include "userspace/cli/top_windows.h"

#include <deque>

#include "absl/strings/str_cat.h"
#include "userspace/cli/daemon_stream.h"
#include "userspace/sampler/recording.h"

namespace wideprof {
namespace {

constexpr int64_t kWindowNs = kSecondNs;
constexpr uint64_t kMaxWindowBytes = 256 << 20;
// One that has ended waits for its binaries' hashes, and meanwhile holds a subscription.
constexpr size_t kMaxOpenWindows = 2;

std::vector<std::string> EventNames(bool with_cpi) {
  if (with_cpi) return {"cpu", "cycles", "instructions"};
  return {"cpu"};
}

absl::Status PassOnWholeWindows(std::string& bytes, const WindowSink& sink) {
  while (bytes.size() >= api::kWindowPrefixBytes) {
    const uint64_t size = api::ParseWindowPrefix(bytes);
    if (size > kMaxWindowBytes)
      return absl::DataLossError("the daemon sent a window that is too large");
    if (bytes.size() - api::kWindowPrefixBytes < size) break;
    RETURN_IF_ERROR(sink.on_window({bytes.data() + api::kWindowPrefixBytes, size}));
    bytes.erase(0, api::kWindowPrefixBytes + size);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SampleWindows(uint32_t frequency_hz, JobRunner& runner, MeasuredRun& run,
                           const WindowSink& sink) {
  auto events = ResolveEvents(EventNames(true), frequency_hz);
  if (!events.ok()) events = ResolveEvents(EventNames(false), frequency_hz);
  RETURN_IF_ERROR(events.status());
  const RecordingConfig config = {*events, run.target()};
  ASSIGN_OR_RETURN(
      const auto sampler,
      Sampler::Create({DefaultBinaryCacheFolder(), TotalRateHz(*events)}, run.loop(), runner));
  for (const std::string& notice : sampler->notices()) PrintNotice(notice);

  std::deque<std::unique_ptr<Recording>> windows;
  const int64_t start_ns = MonotonicNs();
  ASSIGN_OR_RETURN(windows.emplace_back(), Recording::Start(*sampler, config, start_ns));
  RETURN_IF_ERROR(run.Begin(start_ns));
  RETURN_IF_ERROR(sink.on_begin());
  const auto work = [&] {
    for (sampler->Work(); !windows.empty() && windows[0]->IsSettled(); windows.pop_front()) {
      RETURN_IF_ERROR(sink.on_window(windows[0]->TakeLastChunk(windows[0]->totals())));
    }
    return sink.on_turn();
  };
  for (int64_t next_ns = start_ns + kWindowNs;
       run.Continue(std::min(next_ns, sampler->next_work_ns()));) {
    if (const int64_t now_ns = MonotonicNs(); now_ns >= next_ns) {
      next_ns += ((now_ns - next_ns) / kWindowNs + 1) * kWindowNs;
      if (windows.size() < kMaxOpenWindows) {
        ASSIGN_OR_RETURN(auto window, Recording::Start(*sampler, config, now_ns));
        windows.back()->End(now_ns);
        windows.push_back(std::move(window));
      }
    }
    RETURN_IF_ERROR(work());
  }
  for (windows.back()->End(MonotonicNs());; run.loop().RunOnce(sampler->next_work_ns())) {
    RETURN_IF_ERROR(work());
    if (windows.empty()) return absl::OkStatus();
  }
}

absl::Status AskForWindows(uint32_t frequency_hz, const client::Endpoint& daemon, MeasuredRun& run,
                           const WindowSink& sink) {
  bool tries_cpi = !daemon.url.empty() || !FindCorePmus().empty();
  bool has_begun = false;
  std::string bytes;
  const StreamSink stream = {[&](const api::Grant& grant) {
                               if (std::exchange(has_begun, true)) return absl::OkStatus();
                               for (const std::string& notice : grant.notices) PrintNotice(notice);
                               RETURN_IF_ERROR(run.Begin(MonotonicNs()));
                               return sink.on_begin();
                             },
                             [&](absl::string_view more) {
                               absl::StrAppend(&bytes, more);
                               return PassOnWholeWindows(bytes, sink);
                             },
                             [&]() -> absl::StatusOr<int64_t> {
                               RETURN_IF_ERROR(sink.on_turn());
                               return INT64_MAX;
                             }};
  while (true) {
    const api::ProfileRequest request = {.frequency_hz = frequency_hz,
                                         .events = EventNames(tries_cpi),
                                         .target = run.request(),
                                         .window_ns = kWindowNs};
    const absl::StatusOr<StreamEnd> end = StreamFromDaemon(daemon, request, run, stream);
    if (!end.ok() && !has_begun && !absl::IsCancelled(end.status()) &&
        std::exchange(tries_cpi, false))
      continue;
    if (!end.ok() || *end == StreamEnd::kAsAsked) return end.status();
    if (*end == StreamEnd::kEarly) return absl::UnavailableError(kEndedEarly);
  }
}

}  // namespace wideprof
