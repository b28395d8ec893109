#include "userspace/fleet/collect/collector.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include <csignal>
#include <numeric>

#include "userspace/base/units.h"
#include "userspace/fleet/collect/binary_fetcher.h"
#include "userspace/fleet/collect/forwarder.h"
#include "userspace/fleet/collect/inventory_source.h"
#include "userspace/fleet/collect/metrics.h"
#include "userspace/fleet/collect/receiver.h"
#include "userspace/fleet/collect/store_keeper.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kTickNs = 100 * kMillisecondNs;
constexpr int64_t kMaxIngestIntervalNs = 10 * kSecondNs;
constexpr int64_t kMaxSaveIntervalNs = 10 * kSecondNs;

// What is made before the collector, and outlives its parts.
struct Footing {
  CollectorOptions options;
  std::unique_ptr<EventLoop> loop;
  std::unique_ptr<client::Client> client;
  std::unique_ptr<Mailbox> mailbox;
};

class LoopCollector final : public Collector {
 public:
  LoopCollector(std::unique_ptr<Footing> footing, Intake intake, const SavedState& saved);
  ~LoopCollector() override { LoopCollector::Stop().IgnoreError(); }

  absl::Status Begin(JobRunner& runner);
  int finished_fd() const override { return finished_.get(); }
  absl::Status Stop() override;
  absl::StatusOr<std::string> Metrics() override;

 private:
  absl::Status Listen();
  void ReadInventoryLater();
  void OnInventory(const absl::StatusOr<std::optional<InventorySource::Hosts>>& hosts);
  void Run();
  void Tick();
  SavedState State();
  absl::Status Summarize();

  const std::unique_ptr<Footing> footing_;
  const CollectorOptions& options_ = footing_->options;
  const CollectConfig& config_ = options_.config.collect;
  const int64_t start_ns_ = MonotonicNs();
  const Fd finished_{eventfd(0, EFD_CLOEXEC)};
  Core core_;
  Puller puller_{core_};
  Profiler profiler_;
  InventorySource inventory_{config_};
  absl::Status inventory_health_;
  EventLoop::Watch inventory_timer_;
  EventLoop::Watch tick_;
  int64_t next_save_ns_ = 0;  // INT64_MAX while it is being saved
  std::stop_source stop_;
  absl::Status outcome_;
  std::optional<StoreKeeper> keeper_;
  std::unique_ptr<Forwarder> forwarder_;
  Workers inventory_reader_{1, "fleet-inventory"};
  std::unique_ptr<Listener> receiver_;
  std::unique_ptr<Listener> metrics_;
  std::thread thread_;
};

LoopCollector::LoopCollector(std::unique_ptr<Footing> footing, Intake intake,
                             const SavedState& saved)
    : footing_(std::move(footing)),
      core_{.config = config_,
            .log = options_.log,
            .intake = std::move(intake),
            .mailbox = *footing_->mailbox,
            .is_once = options_.is_once,
            .loop = *footing_->loop,
            .requests = {*footing_->loop, *footing_->client, config_},
            .on_stored = [](const Delivery&, const Inspection&) {},
            .rounds_only = saved.rounds_only},
      profiler_(core_, saved.rounds_finished_unix_ns == 0
                           ? UnixNs()
                           : std::min(saved.rounds_finished_unix_ns, UnixNs())) {
  core_.hosts.Restore(saved.hosts);
  for (const BinarySource& source : saved.wanted_binaries) {
    if (config_.fetches_binaries) core_.wanted.Offer(source);
  }
  if (!config_.pulls) NoteRoundsOnly(config_.rounds, options_.is_once, UnixNs(), core_.rounds_only);
}

absl::Status LoopCollector::Listen() {
  if (options_.is_once) return absl::OkStatus();
  if (config_.receive.listen) {
    ASSIGN_OR_RETURN(receiver_, StartReceiver(core_));
    core_.log(absl::StrCat("taking pushes at ", receiver_->url()));
  }
  if (!config_.metrics_listen) return absl::OkStatus();
  const auto answer = [this](const HttpRequest& request) {
    absl::StatusOr<std::string> text = request.path == api::kMetricsPath
                                           ? Metrics()
                                           : absl::NotFoundError("this port has only /metrics");
    if (!text.ok()) return HttpResponse(text.status());
    return HttpResponse(
        {.headers = {{"Content-Type", MetricsText::kContentType}}, .body = *std::move(text)});
  };
  ASSIGN_OR_RETURN(
      metrics_,
      Listener::Start({.address = *config_.metrics_listen, .max_connections = 16}, answer));
  core_.log(absl::StrCat("metrics at ", metrics_->url(), api::kMetricsPath));
  return absl::OkStatus();
}

absl::Status LoopCollector::Begin(JobRunner& runner) {
  const auto hosts = inventory_.Read();
  // A service may be away for a moment, and the hosts that it named last time are known.
  if (!hosts.ok() && (options_.is_once || !inventory_.is_service())) return hosts.status();
  ASSIGN_OR_RETURN(auto writer, StoreWriter::Open(options_.store, runner));
  keeper_.emplace(std::move(writer), options_.config.retention,
                  std::min(config_.pull_interval_ns, kMaxIngestIntervalNs), core_.log);
  if (!config_.forwards.empty()) {
    ASSIGN_OR_RETURN(
        forwarder_, Forwarder::Start({config_, core_.intake, runner, core_.log, options_.is_once}));
    core_.on_stored = std::bind_front(&Forwarder::Add, forwarder_.get());
  }
  RETURN_IF_ERROR(Listen());
  OnInventory(hosts);
  thread_ = std::thread([this] { Run(); });
  pthread_setname_np(thread_.native_handle(), "fleet-network");
  return absl::OkStatus();
}

void LoopCollector::OnInventory(
    const absl::StatusOr<std::optional<InventorySource::Hosts>>& hosts) {
  if (std::exchange(inventory_health_, hosts.status()) != hosts.status() && !hosts.ok())
    core_.log(absl::StrCat("keeping the hosts as they were: ", hosts.status().message()));
  core_.counts.inventory_failures += hosts.ok() ? 0 : 1;
  if (hosts.ok() && *hosts) {
    core_.hosts.SetInventory(**hosts);
    core_.log(absl::StrCat("hosts in the inventory: ", FormatCount((*hosts)->size())));
  }
  core_.hosts.ForgetOld(UnixNs());
  puller_.AddListedHosts();
  if (options_.is_once || config_.inventory.empty()) return;
  inventory_timer_ = core_.loop.At(MonotonicNs() + config_.inventory_interval_ns,
                                   [this] { ReadInventoryLater(); });
}

void LoopCollector::ReadInventoryLater() {
  inventory_reader_.Add(
      [this] { core_.mailbox.Post([this, hosts = inventory_.Read()] { OnInventory(hosts); }); });
}

SavedState LoopCollector::State() {
  const int64_t now_ns = UnixNs();
  if (!config_.pulls) NoteRoundsOnly(config_.rounds, options_.is_once, now_ns, core_.rounds_only);
  SavedState state = {.wanted_binaries = core_.wanted.Sources(), .rounds_only = core_.rounds_only};
  if (!config_.rounds.events.empty() && !options_.is_once)
    state.rounds_finished_unix_ns = profiler_.schedule().FinishedUntilNs(now_ns);
  for (const auto& [key, host] : core_.hosts.all()) {
    const bool is_only_labels = host->host_id.empty() && core_.hosts.HasPushedSince(host->name, 0);
    if (!is_only_labels) state.hosts.push_back(*host);
  }
  return state;
}

void LoopCollector::Tick() {
  const int64_t now_ns = MonotonicNs();
  tick_ = core_.loop.At(now_ns + kTickNs, [this] { Tick(); });
  core_.wanted.Expire(now_ns);
  FetchWantedBinaries(core_);
  if (now_ns < next_save_ns_) return;
  next_save_ns_ = INT64_MAX;
  core_.OffLoop([this, state = State()] { return WriteSavedState(options_.store, state); },
                [this](const absl::Status& status) {
                  if (!status.ok()) core_.NoteStore(status);
                  // Often at first, when somebody is likely to be watching.
                  const int64_t now_ns = MonotonicNs();
                  next_save_ns_ = now_ns + std::min({(now_ns - start_ns_) / 2,
                                                     config_.pull_interval_ns, kMaxSaveIntervalNs});
                });
}

void LoopCollector::Run() {
  Tick();
  profiler_.Start();
  while (!stop_.stop_requested()) {
    if (options_.is_once && puller_.running() == 0 && profiler_.schedule().idle()) {
      FetchWantedBinaries(core_);
      if (core_.wanted.fetching() == 0) break;
    }
    core_.loop.RunOnce(INT64_MAX);
  }
  core_.mailbox.Close();
  core_.writers.Stop();
  outcome_ = WriteSavedState(options_.store, State());
  if (options_.is_once) {
    outcome_.Update(keeper_->Finish(stop_.get_token()));
    if (forwarder_) outcome_.Update(forwarder_->Finish(stop_.get_token()));
    outcome_.Update(Summarize());
  }
  eventfd_write(finished_.get(), 1);
}

absl::Status LoopCollector::Summarize() {
  size_t listed = 0;
  size_t failed = 0;
  for (const auto& [key, host] : core_.hosts.all()) {
    listed += host->is_listed ? 1 : 0;
    failed += host->pull_error.empty() && host->profile_error.empty() ? 0 : 1;
  }
  const CollectCounts& counts = core_.counts;
  core_.log(absl::StrCat(
      "new dumps: ", FormatCount(std::reduce(counts.dumps.begin(), counts.dumps.end())), " (",
      FormatBytes(counts.dump_bytes), "), new binaries: ", FormatCount(counts.binaries),
      ", missed windows: ", FormatCount(counts.missed_windows)));
  if (stop_.stop_requested()) return absl::CancelledError("it was stopped before it had finished");
  if (counts.store_failures != 0)
    return absl::UnavailableError(
        "some dumps could not be stored. Run it again when there is room");
  if (failed == 0) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("hosts that failed: ", failed, " of ", listed));
}

absl::Status LoopCollector::Stop() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
  core_.mailbox.Close();
  receiver_.reset();
  metrics_.reset();
  inventory_reader_.Stop();
  if (keeper_) keeper_->Stop();
  return outcome_;
}

absl::StatusOr<std::string> LoopCollector::Metrics() {
  MetricsText text;
  RETURN_IF_ERROR(
      core_.mailbox.Call([&] { AddMetrics(core_, puller_, profiler_.schedule(), text); }));
  keeper_->AddMetrics(text);
  if (forwarder_) forwarder_->AddMetrics(text);
  return text.text();
}

void PrepareProcess() {
  std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Collector>> Collector::Start(CollectorOptions options,
                                                            JobRunner& runner) {
  PrepareProcess();
  auto footing = std::make_unique<Footing>(std::move(options));
  const std::string& store = footing->options.store;
  ASSIGN_OR_RETURN(Intake intake, Intake::Open(store, footing->options.config.collect, runner));
  ASSIGN_OR_RETURN(const SavedState saved, ReadSavedState(store));
  ASSIGN_OR_RETURN(footing->loop, EventLoop::Create());
  ASSIGN_OR_RETURN(footing->client, client::Client::Create(*footing->loop));
  ASSIGN_OR_RETURN(footing->mailbox, Mailbox::Create(*footing->loop));
  auto collector = std::make_unique<LoopCollector>(std::move(footing), std::move(intake), saved);
  RETURN_IF_ERROR(collector->Begin(runner));
  return collector;
}

}  // namespace wideprof::fleet
