#include "userspace/cli/measured_run.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "userspace/base/clock.h"
#include "userspace/base/units.h"

namespace wideprof {

absl::StatusOr<std::unique_ptr<MeasuredRun>> MeasuredRun::Prepare(
    const TargetFlags& flags, const std::optional<client::Endpoint>& daemon) {
  std::unique_ptr<MeasuredRun> run(new MeasuredRun);
  const bool is_here = !daemon || daemon->url.empty();
  if (!is_here) RETURN_IF_ERROR(flags.CheckForOtherHost());
  ASSIGN_OR_RETURN(run->duration_ns_, flags.ParseDurationNs());
  ASSIGN_OR_RETURN(run->request_, flags.ParseRequest());
  if (!flags.command().empty()) {
    std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, there is no status to wait for
    ASSIGN_OR_RETURN(run->command_, HeldCommand::Fork(flags.command()));
  }
  run->targets_command_ = flags.targets_command();
  if (run->targets_command_) run->request_.pids = {static_cast<uint32_t>(run->command_->pid())};
  if (!daemon) {
    ASSIGN_OR_RETURN(run->target_, ResolveTarget(run->request_));
    std::string& description = run->target_.description;
    // The command's own words stay out of the dump.
    if (run->targets_command_) description = "the command and its descendants";
    if (description.empty()) description = "the whole machine";
  }
  ASSIGN_OR_RETURN(run->loop_, EventLoop::Create());
  RETURN_IF_ERROR(run->WatchSignals());
  if (is_here && !run->command_ && !run->duration_ns_) {
    // History has processes that are gone, and a daemon names those that it can't find.
    const absl::Status watched = run->WatchTargetProcesses();
    if (!daemon) RETURN_IF_ERROR(watched);
  }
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
  for (const uint32_t pid : request_.pids) {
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
  if (signal.ssi_signo != SIGCHLD) ++interrupts_;
  if (signal.ssi_signo != SIGCHLD || (command_ && !command_runs())) is_over_ = true;
  // The terminal has sent its own signals to the command already.
  if (signal.ssi_signo != SIGCHLD && command_runs() && signal.ssi_code != SI_KERNEL) {
    kill(command_->pid(), static_cast<int>(signal.ssi_signo));
  }
}

std::string MeasuredRun::DescribeEnd(std::optional<int64_t> limit_ns) const {
  const int64_t most_ns = std::min(duration_ns_.value_or(INT64_MAX), limit_ns.value_or(INT64_MAX));
  const std::string most = FormatDurationNs(static_cast<double>(most_ns));
  if (duration_ns_) return absl::StrCat("for ", most);
  const char* until = command_              ? "until the command ends"
                      : live_processes_ > 0 ? "until it ends or Ctrl-C"
                                            : "until Ctrl-C";
  return limit_ns ? absl::StrCat(until, " (at most ", most, ")") : until;
}

absl::Status MeasuredRun::Begin(int64_t start_ns) {
  if (duration_ns_) end_ns_ = start_ns + *duration_ns_;
  return ReleaseCommand();
}

absl::Status MeasuredRun::ReleaseCommand() {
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
