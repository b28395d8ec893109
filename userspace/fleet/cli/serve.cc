// wideprof-fleet serve: a store in the browser.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "userspace/fleet/cli/commands.h"
#include "userspace/fleet/cli/store_flags.h"
#include "userspace/fleet/collect/collector.h"
#include "userspace/fleet/server/access.h"
#include "userspace/fleet/server/server.h"

namespace wideprof::fleet {
namespace {

class ServeCommand : public Command {
 public:
  std::string Name() const override { return "serve"; }
  std::string Summary() const override { return "Serve a store's web pages, API and symbols"; }
  std::vector<Flag> Flags() override {
    return store_.FlagsAnd({
        {"--listen", "ADDRESS",
         "127.0.0.1:7461 by default. Beyond loopback it needs TLS and users in --config", &listen_},
        {"--inventory", "FILE|URL", "Also collect from these hosts", &inventory_},
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const auto runner, JobRunner::Start());
    ASSIGN_OR_RETURN(const FleetConfig config, LoadConfig());
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
    sigprocmask(SIG_BLOCK, &signals, nullptr);

    std::unique_ptr<Collector> collector;
    if (!inventory_.empty()) {
      ASSIGN_OR_RETURN(collector,
                       Collector::Start({store_.folder(), config, PrintNotice}, *runner));
    }
    ASSIGN_OR_RETURN(const auto server, StartServer(store_.folder(), config.serve, *runner));
    if (IsOpen(config.serve))
      PrintNotice("all users of this machine may view the store. A [[serve.user]] limits that");
    RETURN_IF_ERROR(PrintResult(absl::StrCat(server->url(), "/\n")).status());
    int received = 0;
    sigwait(&signals, &received);
    if (collector != nullptr) RETURN_IF_ERROR(collector->Stop());
    return 0;
  }

 private:
  absl::StatusOr<FleetConfig> LoadConfig() const {
    ASSIGN_OR_RETURN(FleetConfig config, store_.Load());
    config.collect.inventory = inventory_;
    if (!listen_.empty()) {
      const absl::StatusOr<ListenAddress> address = ParseListenAddress(listen_);
      if (!address.ok())
        return absl::InvalidArgumentError(absl::StrCat("--listen: ", address.status().message()));
      config.serve.listen = *address;
    }
    RETURN_IF_ERROR(CheckExposure(config.serve));
    return config;
  }

  StoreFlags store_;
  std::string listen_;
  std::string inventory_;
};

}  // namespace

std::unique_ptr<Command> MakeServeCommand() { return std::make_unique<ServeCommand>(); }

}  // namespace wideprof::fleet
