// The collector's requests to daemons: each bounded in time, and no faster than a daemon lets in.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "userspace/client/client.h"
#include "userspace/fleet/collect/body.h"
#include "userspace/fleet/collect/hosts.h"
#include "userspace/fleet/config/collect_config.h"

namespace wideprof::fleet {

using BodyPointer = std::shared_ptr<const Body>;

class DaemonRequests {
 public:
  DaemonRequests(EventLoop& loop, client::Client& client, const CollectConfig& config)
      : loop_(loop), client_(client), config_(config) {}

  // A request may take the timeout, the duration that it asks for, and a second for each 256 KiB
  // that has come. The callbacks come from the loop, never from these.
  void Stream(HostRecord& host, const api::Request& request,
              std::function<absl::Status(absl::string_view)> on_bytes,
              std::function<void(absl::Status)> on_end);
  void Get(HostRecord& host, const api::Request& request, uint64_t max_bytes,
           std::function<void(absl::StatusOr<BodyPointer>)> on_end);

 private:
  struct Running {
    std::string url;
    api::Call call;
    client::Receiver receiver;
    int64_t allowed_ns = 0;
    int64_t start_ns = 0;
    std::unique_ptr<client::Client::Transfer> transfer;
    EventLoop::Watch timer;
  };
  using Place = std::list<Running>::iterator;

  void Start(Place place);
  void WatchDeadline(Place place);
  void End(Place place, const absl::Status& status);

  EventLoop& loop_;
  client::Client& client_;
  const CollectConfig& config_;
  std::list<Running> running_;
};

}  // namespace wideprof::fleet
