#include "gatekeeper/daemon/daemon.h"

#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "gatekeeper/api/metrics_text.h"
#include "userspace/sampler/host.h"

namespace wideprof {
namespace {

constexpr int64_t kMaxStopNs = 10 * kSecondNs;

template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};
template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

std::string AddressOf(const std::optional<ListenAddress>& listen) {
  return listen ? listen->ToString() : "";
}

http::ServerConfig DoorsOf(const DaemonConfig& config, const std::string& socket) {
  const RemoteConfig& remote = config.remote;
  return {socket,
          AddressOf(remote.listen),
          AddressOf(config.metrics_listen),
          {remote.certificate_pem, remote.key_pem, remote.client_ca_pem}};
}

absl::StatusOr<Fd> BlockAndOpenSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGHUP, SIGINT, SIGTERM, SIGCHLD}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Fd fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd.valid()) return ErrnoError("can't wait for signals");
  return fd;
}

}  // namespace

Daemon::Daemon(DaemonPaths paths, Core& core)
    : paths_(std::move(paths)),
      core_(core),
      vitals_(core),
      continuous_(core),
      server_(
          core.loop, core.runner,
          [this](int socket, http::Door door) { return Identify(socket, door); },
          [this](const http::Request& request, http::Exchange exchange) {
            Route(request, std::move(exchange));
          }),
      stored_(core, continuous_),
      live_(core, stored_) {}

absl::Status Daemon::Run(const DaemonPaths& paths, JobRunner& runner) {
  ASSIGN_OR_RETURN(const Fd signals, BlockAndOpenSignals());
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  Core core = {*loop, runner};
  ASSIGN_OR_RETURN(core.config, LoadConfig(paths.config));
  RETURN_IF_ERROR(CheckHost());
  const ContinuousConfig& continuous = core.config.continuous;
  ASSIGN_OR_RETURN(core.spool,
                   Spool::Open(*loop, runner, paths.state_dir,
                               {continuous.retention_ns, continuous.spool_limit_bytes}));
  core.binary_cache_folder = paths.state_dir + "/binaries";
  core.pusher.emplace(*loop, runner, *core.spool,
                      SpoolPusher::Folders{paths.state_dir, core.binary_cache_folder}, Log);
  ASSIGN_OR_RETURN(
      core.sampler,
      Sampler::Create({core.binary_cache_folder,
                       std::max(core.config.limits.max_frequency_hz, continuous.frequency_hz)},
                      *loop, runner));
  for (const std::string& notice : core.sampler->notices()) Log(notice);
  ASSIGN_OR_RETURN(core.host_counters, HostCounters::Open(*loop));

  Daemon daemon(paths, core);
  ASSIGN_OR_RETURN(const auto watch, loop->WatchReadable(signals.get(), [&] {
    signalfd_siginfo signal{};
    // A child that was only stopped or continued is no news.
    if (read(signals.get(), &signal, sizeof signal) == sizeof signal &&
        (signal.ssi_signo != SIGCHLD || signal.ssi_code <= CLD_DUMPED)) {
      daemon.OnSignal(static_cast<int>(signal.ssi_signo));
    }
  }));
  return daemon.Serve();
}

absl::Status Daemon::Serve() {
  const std::filesystem::path folder = std::filesystem::path(paths_.socket).parent_path();
  if (mkdir(folder.c_str(), 0755) == 0) chmod(folder.c_str(), 0755);
  RETURN_IF_ERROR(Apply(core_.config, true));
  const auto port = [this](absl::string_view what, http::Door door, bool is_open) {
    return is_open ? absl::StrCat(", ", what, " on port ", server_.port(door)) : "";
  };
  Log(absl::StrCat("listening on ", paths_.socket,
                   port("TLS", http::Door::kRemote, core_.config.remote.listen.has_value()),
                   port("metrics", http::Door::kMetrics, core_.config.metrics_listen.has_value())));
  while (!exit_status_) Turn(INT64_MAX);
  if (exit_status_->ok()) Stop();
  return *exit_status_;
}

absl::Status Daemon::Apply(DaemonConfig config, bool is_first) {
  RETURN_IF_ERROR(server_.Listen(DoorsOf(config, paths_.socket)));
  if (is_first || config.continuous != core_.config.continuous ||
      config.labels != core_.config.labels) {
    const absl::Status status = continuous_.Apply(config.continuous, config.labels);
    if (!status.ok()) {
      if (!is_first) server_.Listen(DoorsOf(core_.config, paths_.socket)).IgnoreError();
      return WithContext(status, "[continuous]");
    }
  }
  core_.config = std::move(config);
  core_.pusher->Apply(core_.config.push);
  live_.EndRevoked();
  return absl::OkStatus();
}

void Daemon::Reload() {
  absl::StatusOr<DaemonConfig> config = LoadConfig(paths_.config);
  const absl::Status status = config.ok() ? Apply(*std::move(config), false) : config.status();
  Log(status.ok() ? "reloaded the config"
                  : absl::StrCat("keeping the old config: ", status.message()));
}

void Daemon::OnSignal(int number) {
  if (exit_status_) return;
  if (number == SIGHUP) return Reload();
  // Our only child forks the jobs, and a new one would inherit the secrets. A restart mends that.
  exit_status_ =
      number == SIGCHLD ? absl::InternalError("the worker process has died") : absl::OkStatus();
}

void Daemon::Turn(int64_t deadline_ns) {
  core_.loop.RunOnce(
      std::min({deadline_ns, core_.sampler->next_work_ns(), continuous_.next_work_ns(),
                live_.next_work_ns(), vitals_.next_work_ns(), core_.pusher->next_work_ns()}));
  core_.sampler->Work();
  core_.host_counters->Work();
  core_.request_jobs.Expire(MonotonicNs());
  continuous_.Work();
  live_.Work();
  core_.spool->Tick();
  core_.pusher->Work();
  vitals_.Work();
}

void Daemon::Stop() {
  server_.Listen({}).IgnoreError();
  live_.EndAll();
  ContinuousConfig off = core_.config.continuous;
  off.enabled = false;
  continuous_.Apply(off, {}).IgnoreError();
  const int64_t deadline_ns = MonotonicNs() + kMaxStopNs;
  const auto is_busy = [this] {
    return !continuous_.is_done() || !core_.spool->idle() || live_.size() > 0;
  };
  for (Turn(0); is_busy() && MonotonicNs() < deadline_ns;) Turn(deadline_ns);
  // The clients' last bytes are on their way. One that does not take them is not waited for long.
  for (const int64_t end_ns = MonotonicNs() + kSecondNs;
       server_.open_connections() > 0 && MonotonicNs() < end_ns;) {
    Turn(end_ns);
  }
  Log("stopped");
}

absl::StatusOr<http::Peer> Daemon::Identify(int socket, http::Door door) const {
  if (door != http::Door::kLocal) return http::Peer();
  ASSIGN_OR_RETURN(const Caller caller, IdentifyPeer(core_.config, socket));
  return http::Peer{caller, caller.account, caller.is_root};
}

void Daemon::Route(const http::Request& request, http::Exchange exchange) {
  absl::StatusOr<Caller> caller = Caller();
  if (request.door == http::Door::kLocal) caller = std::any_cast<Caller>(request.context);
  if (request.door == http::Door::kRemote) {
    caller = IdentifyClient(core_.config, request.bearer_token, request.certificate_subject);
  }
  const std::string who = absl::StrCat(caller.ok() ? caller->Describe() : "unknown",
                                       request.address.empty() ? "" : " at ", request.address);
  Call call(core_, request, caller.value_or(Caller()), who, std::move(exchange));
  if (!caller.ok()) return call.Fail(caller.status());
  if (exit_status_) return call.Fail(absl::UnavailableError("the daemon is stopping"));
  if (request.door == http::Door::kMetrics && request.call.path != api::kMetricsPath &&
      request.call.path != api::kHealthPath) {
    return call.Fail(absl::NotFoundError("this port has only /metrics and /v1/health"));
  }
  const absl::StatusOr<api::Request> parsed = api::ParseRequest(request.call);
  if (!parsed.ok()) return call.Fail(parsed.status());

  const auto health = [&](const api::HealthRequest&) {
    const absl::Status status = vitals_.Health();
    status.ok() ? call.Respond({.body = "ok\n"}) : call.Fail(status);
  };
  const auto metrics = [&](const api::MetricsRequest&) {
    call.Respond({.headers = {{"Content-Type", MetricsText::kContentType}},
                  .body = vitals_.Metrics(live_.size(), server_.refused_connections())});
  };
  const auto other = [&](const auto& each) {
    if constexpr (requires { live_.Handle(std::move(call), each); }) {
      live_.Handle(std::move(call), each);
    } else {
      stored_.Handle(std::move(call), each);
    }
  };
  std::visit(Overloaded{health, metrics, other}, *parsed);
}

}  // namespace wideprof
