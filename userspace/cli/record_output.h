// The dump that `record` writes and the lines that it prints, whoever does the sampling.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/cli/dump_file.h"
#include "userspace/client/dump_tally.h"

namespace wideprof {

class RecordOutput {
 public:
  // A command has the terminal to itself, so with one there is no progress line.
  RecordOutput(std::string path, bool is_quiet, bool has_command);

  // Makes the file. Until now an older one has not been touched.
  absl::Status Open();
  // "recording TARGET, EVENTS, UNTIL".
  void Announce(absl::string_view target, absl::string_view events, absl::string_view until) const;
  absl::Status Append(absl::string_view bytes) { return file_->Append(bytes); }

  int64_t next_progress_ns() const { return next_progress_ns_; }
  // Does nothing before next_progress_ns. Without a count it shows only the time.
  void ShowProgress(std::optional<uint64_t> samples);

  // Each ends the output. `cost_words` tell whose the cost is; if they are empty it is left out.
  void Succeed(const client::Tally& tally, absl::string_view cost_words);
  // Keeps the part that was written.
  absl::Status FailMidway(const absl::Status& failure);
  // Puts the older file back.
  absl::Status Abandon(const absl::Status& failure);

 private:
  void ClearProgress() const;

  const std::string path_;
  const bool is_quiet_;
  const bool shows_progress_;
  std::optional<DumpFile> file_;
  int64_t start_ns_ = 0;
  int64_t next_progress_ns_ = INT64_MAX;
};

// "cpu at 99 Hz", or with no frequency "page-faults 1 in 1,000".
std::string DescribeRate(absl::string_view event, uint32_t frequency_hz, uint64_t period);

}  // namespace wideprof
