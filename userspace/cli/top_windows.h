// Where `top` gets its samples: a whole dump each second, from our own sampler or from a daemon.
#pragma once

#include <functional>

#include "userspace/base/job.h"
#include "userspace/cli/measured_run.h"

namespace wideprof {

// A failure of any of them ends the sampling, and is returned.
struct WindowSink {
  std::function<absl::Status()> on_begin;  // once
  std::function<absl::Status(absl::string_view dump)> on_window;
  std::function<absl::Status()> on_turn;  // of the loop
};

// Both go on until `run` is over. Where there is a PMU, they sample what CPI needs too.
absl::Status SampleWindows(uint32_t frequency_hz, JobRunner& runner, MeasuredRun& run,
                           const WindowSink& sink);
// Asks anew each time the daemon's limit ends a request, until it refuses.
absl::Status AskForWindows(uint32_t frequency_hz, const client::Endpoint& daemon, MeasuredRun& run,
                           const WindowSink& sink);

}  // namespace wideprof
