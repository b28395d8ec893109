// The job that pushes one window, and then the binaries that the collector asks for.
#pragma once

#include <string>

#include "gatekeeper/policy/config.h"
#include "gatekeeper/spool/window.h"
#include "userspace/base/job.h"

namespace wideprof {

struct PushOrder {
  PushConfig config;
  std::string host_id;
  std::string spool_folder;
  std::string binary_cache_folder;
  std::string cursor_path;
  SpoolWindow window;

  std::string Serialize() const;
};

// Each of the job's replies is one of these, and then the failure in words, if there was one.
enum class PushNews { kDumpSent, kDumpDropped, kDumpFailed, kBinarySent, kBinaryFailed };

void RunPushJob(JobContext& job);

// The last window that was sent to `url`; the default cursor if there was none.
SpoolCursor ReadPushCursor(const std::string& path, const std::string& url);

}  // namespace wideprof
