// The flags that say what to measure and for how long, shared by the commands that measure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/cli/command.h"
#include "userspace/profile/target_request.h"

namespace wideprof {

class TargetFlags {
 public:
  // Appends them to a command's own, since COMMAND takes all that is left.
  void AppendTo(std::vector<Flag>& flags);

  absl::StatusOr<TargetRequest> ParseRequest() const;
  // Refuses what has a meaning only on this machine.
  absl::Status CheckForOtherHost() const;
  bool targets_command() const;
  absl::StatusOr<std::optional<int64_t>> ParseDurationNs() const;
  const std::vector<std::string>& command() const { return command_; }

 private:
  bool all_ = false;
  std::vector<std::string> pids_;
  std::string tid_, cpus_, user_, cgroup_, unit_, container_, duration_;
  std::vector<std::string> command_;
};

// The value of -F.
absl::StatusOr<uint32_t> ParseFrequency(const std::string& text);

// Splits the values of a flag that may be repeated, or be a list with commas.
std::vector<std::string> SplitCommas(const std::vector<std::string>& values);

}  // namespace wideprof
