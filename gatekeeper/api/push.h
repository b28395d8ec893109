// What a daemon that pushes and its collector agree on. docs/api.md describes it.
#pragma once

#include <cstddef>

namespace wideprof::api {

// POST, with a cursor after it and the dump as its body. The answer is the hashes of the binaries
// that the collector wants, one on each line.
inline constexpr char kPushDumpPath[] = "/v1/push/dumps/";
inline constexpr char kHostIdParameter[] = "host_id";
// On the host's clock: the window's, in Unix milliseconds, and the present, in Unix seconds.
inline constexpr char kStartParameter[] = "start_ms";
inline constexpr char kNowParameter[] = "now";
inline constexpr size_t kMaxWantedBinaries = 64;

// POST, with a SHA-256 after it and the file as its body.
inline constexpr char kPushBinaryPath[] = "/v1/push/binaries/";

// A dump that is refused with this status is never taken, so the daemon drops it.
inline constexpr int kTooLargeStatus = 413;

}  // namespace wideprof::api
