#include "userspace/cli/measured_run.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"

namespace wideprof {

absl::StatusOr<std::unique_ptr<MeasuredRun>> MeasuredRun::Prepare(const TargetFlags& flags) {
  std::unique_ptr<MeasuredRun> run(new MeasuredRun);
  ASSIGN_OR_RETURN(run->duration_ns_, flags.ParseDurationNs());
  ASSIGN_OR_RETURN(run->target_, flags.ParseTarget());
  if (!flags.command().empty()) {
    std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, there is no status to wait for
    ASSIGN_OR_RETURN(run->command_, HeldCommand::Fork(flags.command()));
    if (flags.targets_command()) run->target_.pids = {static_cast<uint32_t>(run->command_->pid())};
  }
  ASSIGN_OR_RETURN(run->loop_, EventLoop::Create());
  RETURN_IF_ERROR(run->WatchSignals());
  if (!run->command_ && !run->duration_ns_) RETURN_IF_ERROR(run->WatchTargetProcesses());
  return run;
}

absl::Status MeasuredRun::WatchSignals() {
  // A closed pipe or a file size limit then shows as a failed write, with a message.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&signals, number);
  // Under nohup a hang-up must go on being ignored.
  if (struct sigaction hangup{};
      sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) {
    sigaddset(&signals, SIGHUP);
  }
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  const Fd& fd = descriptors_.emplace_back(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  ASSIGN_OR_RETURN(watches_.emplace_back(), loop_->WatchReadable(fd.get(), [this] { OnSignal(); }));
  return absl::OkStatus();
}

absl::Status MeasuredRun::WatchTargetProcesses() {
  for (const uint32_t pid : target_.pids) {
    ASSIGN_OR_RETURN(descriptors_.emplace_back(), OpenProcess(pid));
    const auto on_exit = [this, index = watches_.size()] {
      watches_[index] = {};
      if (--live_processes_ == 0) is_over_ = true;
    };
    ASSIGN_OR_RETURN(watches_.emplace_back(),
                     loop_->WatchReadable(descriptors_.back().get(), on_exit));
    ++live_processes_;
  }
  return absl::OkStatus();
}

void MeasuredRun::OnSignal() {
  signalfd_siginfo signal{};
  if (read(descriptors_[0].get(), &signal, sizeof signal) != sizeof signal) return;
  const bool command_runs = command_ && !command_->Reap();
  if (signal.ssi_signo != SIGCHLD || (command_ && !command_runs)) is_over_ = true;
  // The terminal has sent its own signals to the command already.
  if (signal.ssi_signo != SIGCHLD && command_runs && signal.ssi_code != SI_KERNEL) {
    kill(command_->pid(), static_cast<int>(signal.ssi_signo));
  }
}

std::string MeasuredRun::DescribeEnd() const {
  if (duration_ns_)
    return absl::StrCat("for ", FormatDurationNs(static_cast<double>(*duration_ns_)));
  if (command_) return "until the command ends";
  return live_processes_ > 0 ? "until it ends or Ctrl-C" : "until Ctrl-C";
}

absl::Status MeasuredRun::Begin(int64_t start_ns) {
  if (duration_ns_) end_ns_ = start_ns + *duration_ns_;
  return command_ ? command_->Release() : absl::OkStatus();
}

bool MeasuredRun::Continue(int64_t wake_ns) {
  if (!is_over_) loop_->RunOnce(std::min(wake_ns, end_ns_));
  return !is_over_ && MonotonicNs() < end_ns_;
}

int MeasuredRun::Finish() {
  if (!command_) return 0;
  while (!command_->Reap()) loop_->RunOnce(INT64_MAX);
  return *command_->Reap();
}

}  // namespace wideprof
