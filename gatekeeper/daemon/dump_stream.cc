#include "gatekeeper/daemon/dump_stream.h"

#include <algorithm>

namespace wideprof {
namespace {

// A window that has ended waits for its binaries' hashes, and meanwhile holds a subscription.
constexpr size_t kMaxWindows = 2;

std::vector<CounterTotal> Since(const std::vector<CounterTotal>& before,
                                std::vector<CounterTotal> now) {
  for (CounterTotal& counter : now) {
    for (const CounterTotal& earlier : before) {
      if (earlier.name != counter.name || earlier.core_type != counter.core_type) continue;
      counter.value -= earlier.value;
      counter.enabled_ns -= earlier.enabled_ns;
      counter.running_ns -= earlier.running_ns;
    }
  }
  return now;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DumpStream>> DumpStream::Start(Core& core, Options options) {
  std::unique_ptr<DumpStream> stream(new DumpStream(core, std::move(options)));
  const int64_t now_ns = MonotonicNs();
  RETURN_IF_ERROR(stream->Open(now_ns));
  if (stream->options_.window_ns != 0)
    stream->next_window_ns_ = now_ns + stream->options_.window_ns;
  return stream;
}

absl::Status DumpStream::Open(int64_t start_ns) {
  ASSIGN_OR_RETURN(auto recording, Recording::Start(*core_.sampler, options_.recording, start_ns));
  windows_.push_back({std::move(recording), core_.host_counters->Read()});
  return absl::OkStatus();
}

void DumpStream::Close(Window& window, int64_t end_ns) {
  if (window.closing) return;
  window.recording->End(end_ns);
  Totals totals = TotalsOf(window);
  if (options_.on_window_end) options_.on_window_end(totals);
  window.closing = std::move(totals);
}

void DumpStream::End() {
  next_window_ns_ = INT64_MAX;
  if (!windows_.empty()) Close(windows_.back(), MonotonicNs());
}

Totals DumpStream::TotalsOf(Window& window) {
  Totals totals = window.recording->totals();
  if (!window.closing) {
    totals.counters = Since(window.counters_before, core_.host_counters->Read());
    return totals;
  }
  // Samples that came in since have changed only these.
  window.closing->unsampled = totals.unsampled;
  window.closing->cost.stacks_finished_late = totals.cost.stacks_finished_late;
  return *window.closing;
}

void DumpStream::Emit(Window& window, std::string bytes) {
  if (options_.window_ns == 0) return options_.on_bytes(std::move(bytes));
  window.bytes += bytes;
}

int64_t DumpStream::next_work_ns() const {
  const bool streams = options_.window_ns == 0 && !windows_.empty() && !windows_[0].closing;
  return streams ? windows_[0].recording->next_chunk_ns() : next_window_ns_;
}

void DumpStream::Work() {
  if (windows_.empty()) return;
  const int64_t now_ns = MonotonicNs();
  if (now_ns >= next_window_ns_) {
    next_window_ns_ += ((now_ns - next_window_ns_) / options_.window_ns + 1) * options_.window_ns;
    // If no new one can start, the old one runs on, and nothing is lost.
    if (windows_.size() < kMaxWindows && Open(now_ns).ok()) Close(windows_.end()[-2], now_ns);
  }
  Window& newest = windows_.back();
  if (!newest.closing && (newest.recording->IsFull() || now_ns >= next_work_ns())) {
    core_.sampler->Drain();
    Emit(newest, newest.recording->TakeChunk(TotalsOf(newest)));
  }
  for (; !windows_.empty() && windows_[0].recording->IsSettled(); windows_.pop_front()) {
    Window& window = windows_[0];
    options_.on_bytes(std::move(window.bytes) + window.recording->TakeLastChunk(TotalsOf(window)));
  }
}

std::vector<std::string> DumpStream::Peek() {
  core_.sampler->Drain();
  std::vector<std::string> dumps;
  for (Window& window : windows_) {
    Emit(window, window.recording->TakeChunk(TotalsOf(window)));
    dumps.push_back(window.bytes);
  }
  return dumps;
}

}  // namespace wideprof
