// A user's command, and other processes to wait for.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "userspace/base/file.h"

namespace wideprof {

// A descriptor that becomes readable when the process has ended.
absl::StatusOr<Fd> OpenProcess(uint32_t pid);

// A child that waits before its exec, so that it can be followed from its first instruction.
class HeldCommand {
 public:
  // The child keeps the limits, signals and descriptors that we have now.
  static absl::StatusOr<HeldCommand> Fork(const std::vector<std::string>& arguments);

  pid_t pid() const { return pid_; }

  // Lets it run. Fails if the program can't be started. A child that is never released exits.
  absl::Status Release();

  // Its exit status as a shell would give it, or nothing while it runs.
  std::optional<int> Reap();

 private:
  HeldCommand() = default;

  std::string program_;
  pid_t pid_ = -1;
  Fd socket_;
  std::optional<int> status_;
};

}  // namespace wideprof
