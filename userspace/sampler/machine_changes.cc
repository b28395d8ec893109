#include "userspace/sampler/machine_changes.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "userspace/base/clock.h"

namespace wideprof {
namespace {

// In this order a delay between the two readings can only lower the result.
int64_t TimeSuspendedNs() {
  const int64_t boot_ns = ReadClockNs(CLOCK_BOOTTIME);
  return boot_ns - ReadClockNs(CLOCK_MONOTONIC);
}

}  // namespace

absl::StatusOr<std::unique_ptr<MachineChanges>> MachineChanges::Create(EventLoop& loop) {
  std::unique_ptr<MachineChanges> changes(new MachineChanges);
  changes->suspended_ns_ = TimeSuspendedNs();
  changes->socket_.Reset(
      socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl kernel = {.nl_family = AF_NETLINK, .nl_groups = 1};
  if (bind(changes->socket_.get(), reinterpret_cast<const sockaddr*>(&kernel), sizeof kernel) !=
      0) {
    return ErrnoError("can't listen for CPUs that come online");
  }
  ASSIGN_OR_RETURN(
      changes->watch_,
      loop.WatchReadable(changes->socket_.get(), [self = changes.get()] { self->Receive(); }));
  return changes;
}

void MachineChanges::Receive() {
  while (true) {
    char message[128] = {};  // only its first field, ACTION@PATH
    if (recv(socket_.get(), message, sizeof message - 1, 0) < 0) {
      if (errno != ENOBUFS) return;
      changes_ = {OnlineCpus(), true};
    }
    absl::string_view text = message;
    if (absl::StrContains(text, "@/module/")) changes_.modules_changed = true;
    if (int cpu = 0; absl::ConsumePrefix(&text, "online@/devices/system/cpu/cpu") &&
                     absl::SimpleAtoi(text, &cpu)) {
      changes_.restarted_cpus.push_back(cpu);
    }
  }
}

MachineChanges::Changes MachineChanges::Take() {
  // A suspend takes the CPUs offline with no message.
  if (const int64_t suspended_ns = TimeSuspendedNs();
      suspended_ns > suspended_ns_ + 100 * kMillisecondNs) {
    suspended_ns_ = suspended_ns;
    changes_.restarted_cpus = OnlineCpus();
  }
  if (!changes_.restarted_cpus.empty()) {
    CpuList online = OnlineCpus();
    std::erase_if(
        online, [this](int cpu) { return std::ranges::count(changes_.restarted_cpus, cpu) == 0; });
    changes_.restarted_cpus = std::move(online);
  }
  return std::exchange(changes_, {});
}

}  // namespace wideprof
