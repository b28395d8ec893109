// wideprof-fleet collect: from the hosts of an inventory into a store.
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

#include "userspace/client/inventory.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/collect/collector.h"

namespace wideprof::fleet {
namespace {

class CollectCommand : public Command {
 public:
  std::string Name() const override { return "collect"; }
  std::string Summary() const override { return "Collect profiles from many hosts into a store"; }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd({
        {"--inventory", "FILE|URL",
         "The hosts: one on each line, or Prometheus's file_sd or http_sd", &inventory_},
        {"--once", "", "Take what the spools hold and one round, and exit", &is_once_},
        {"--check-config", "", "Only check the settings and the inventory's file", &only_checks_},
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(FleetConfig config, store_.Load());
    CollectConfig& collect = config.collect;
    if (!inventory_.empty()) collect.inventory = inventory_;
    if (collect.inventory.empty() && (is_once_ || !collect.receive.listen))
      return absl::InvalidArgumentError("name the hosts with --inventory FILE");
    if (only_checks_) return Check(collect.inventory);

    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    const Fd signalled(signalfd(-1, &signals, SFD_CLOEXEC));
    ASSIGN_OR_RETURN(
        const auto collector,
        Collector::Start({store_.folder(), std::move(config), PrintNotice, is_once_}, *runner));
    pollfd ends[] = {{signalled.get(), POLLIN}, {collector->finished_fd(), POLLIN}};
    TEMP_FAILURE_RETRY(poll(ends, std::size(ends), -1));
    RETURN_IF_ERROR(collector->Stop());
    return 0;
  }

 private:
  static absl::StatusOr<int> Check(const std::string& inventory) {
    if (!inventory.empty() && !ParseWebUrl(inventory).ok())
      RETURN_IF_ERROR(client::ReadInventory(inventory).status());
    return PrintResult("the config is valid\n");
  }

  StoreFlags store_;
  std::string inventory_;
  bool is_once_ = false;
  bool only_checks_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCollectCommand() { return std::make_unique<CollectCommand>(); }

}  // namespace wideprof::fleet
