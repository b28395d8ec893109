#include "userspace/fleet/server/leash.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "userspace/base/clock.h"

namespace wideprof::fleet {

Leash::Leash(int socket, int64_t time_limit_ns) : done_(eventfd(0, EFD_CLOEXEC)) {
  // With no descriptor to spare, nothing could end the watch.
  if (!done_.valid()) {
    stop_.request_stop();
    return;
  }
  watcher_ = std::thread([this, socket, time_limit_ns] {
    pollfd ends[] = {{socket, POLLRDHUP}, {done_.get(), POLLIN}};
    ran_out_of_time_ =
        TEMP_FAILURE_RETRY(poll(ends, std::size(ends), time_limit_ns / kMillisecondNs)) == 0;
    stop_.request_stop();
  });
}

Leash::~Leash() {
  if (!watcher_.joinable()) return;
  eventfd_write(done_.get(), 1);
  watcher_.join();
}

}  // namespace wideprof::fleet
