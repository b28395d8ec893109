// A recording as bytes: one dump a chunk at a time, or a series of whole dumps, one for each
// window.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gatekeeper/daemon/core.h"
#include "userspace/sampler/recording.h"

namespace wideprof {

class DumpStream {
 public:
  struct Options {
    RecordingConfig recording;
    int64_t window_ns = 0;  // 0 for one dump
    std::function<void(std::string)> on_bytes;
    // May add to a window's totals, at the moment when it ends.
    std::function<void(Totals&)> on_window_end;
  };

  // Gives no bytes before the first Work.
  static absl::StatusOr<std::unique_ptr<DumpStream>> Start(Core& core, Options options);

  void Work();
  int64_t next_work_ns() const;

  void End();
  // Its last bytes have been given.
  bool is_done() const { return windows_.empty(); }

  // The windows that have not been given yet, as far as they go.
  std::vector<std::string> Peek();

 private:
  struct Window {
    std::unique_ptr<Recording> recording;
    std::vector<CounterTotal> counters_before;
    std::string bytes;
    std::optional<Totals> closing;  // what was read when it ended
  };

  DumpStream(Core& core, Options options) : core_(core), options_(std::move(options)) {}

  absl::Status Open(int64_t start_ns);
  void Close(Window& window, int64_t end_ns);
  Totals TotalsOf(Window& window);
  void Emit(Window& window, std::string bytes);

  Core& core_;
  const Options options_;
  std::deque<Window> windows_;  // the last is open, until End
  int64_t next_window_ns_ = INT64_MAX;
};

}  // namespace wideprof
