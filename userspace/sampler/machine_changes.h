// Hears of CPUs and modules that come and go. It costs nothing while none do.
#pragma once

#include <cstdint>
#include <memory>

#include "userspace/base/event_loop.h"
#include "userspace/sampler/cpus.h"

namespace wideprof {

class MachineChanges {
 public:
  struct Changes {
    // Online now, after a time when they were not. The perf events that they had are dead.
    CpuList restarted_cpus;
    bool modules_changed = false;
  };

  static absl::StatusOr<std::unique_ptr<MachineChanges>> Create(EventLoop& loop);

  // What has happened since the last call. Makes no system call if nothing has.
  Changes Take();

 private:
  MachineChanges() = default;
  void Receive();

  Fd socket_;
  EventLoop::Watch watch_;
  Changes changes_;
  int64_t suspended_ns_ = 0;
};

}  // namespace wideprof
