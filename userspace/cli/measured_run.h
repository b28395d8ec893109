// The span of time that a command measures: until its duration is up, COMMAND or the target's
// processes end, or a signal asks it to stop.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "userspace/base/event_loop.h"
#include "userspace/base/subprocess.h"
#include "userspace/cli/target_flags.h"
#include "userspace/client/endpoint.h"
#include "userspace/sampler/target.h"

namespace wideprof {

class MeasuredRun {
 public:
  // Forks COMMAND, which waits for Begin. From here on Ctrl-C no longer kills us.
  static absl::StatusOr<std::unique_ptr<MeasuredRun>> Prepare(
      const TargetFlags& flags, const std::optional<client::Endpoint>& daemon);

  // With COMMAND's pid, if that is the target.
  const TargetRequest& request() const { return request_; }
  bool targets_command() const { return targets_command_; }
  // Only without a daemon. With no condition it is the whole machine.
  const Target& target() const { return target_; }
  std::optional<int64_t> duration_ns() const { return duration_ns_; }
  EventLoop& loop() { return *loop_; }
  // "for 10.0 s", "until it ends" or "until Ctrl-C", with any lower limit of a daemon's.
  std::string DescribeEnd(std::optional<int64_t> limit_ns = {}) const;

  // Starts the clock and COMMAND.
  absl::Status Begin(int64_t start_ns);
  // In place of Begin, where a daemon keeps the time.
  absl::Status ReleaseCommand();

  // Runs the loop once, until `wake_ns` at most. Returns false when the time to measure is over.
  bool Continue(int64_t wake_ns);

  bool command_runs() { return command_ && !command_->Reap(); }
  // How many signals have asked us to stop.
  int interrupts() const { return interrupts_; }

  // Waits for COMMAND, and returns its exit status; 0 if there is none.
  int Finish();

 private:
  MeasuredRun() = default;
  absl::Status WatchSignals();
  absl::Status WatchTargetProcesses();
  void OnSignal();

  TargetRequest request_;
  bool targets_command_ = false;
  Target target_;
  std::optional<int64_t> duration_ns_;
  int64_t end_ns_ = INT64_MAX;
  std::optional<HeldCommand> command_;
  std::unique_ptr<EventLoop> loop_;
  // In this order, so that each watch goes before its descriptor.
  std::vector<Fd> descriptors_;
  std::vector<EventLoop::Watch> watches_;
  size_t live_processes_ = 0;
  int interrupts_ = 0;
  bool is_over_ = false;
};

}  // namespace wideprof
