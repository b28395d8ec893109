// Who is asking.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gatekeeper/policy/config.h"

namespace wideprof {

// By default, somebody with no rights.
struct Caller {
  static constexpr uint32_t kNoId = UINT32_MAX;

  // Whom limits are counted against: "uid 1003", also for that user's subordinate uids, or
  // "client NAME".
  std::string account;

  // Set for a remote client, for which the rest means nothing.
  struct Remote {
    std::string name;
    Rights rights;
  };
  std::optional<Remote> remote;

  // As they were when it connected, and as our namespaces number them.
  uint32_t uid = kNoId;
  uint32_t gid = kNoId;
  std::vector<uint32_t> groups;
  uint32_t pid = 0;
  uint32_t pid_namespace = kNoId;  // its inode number; 0 for the machine's own
  // Uid 0 in the initial user namespace, with CAP_SYS_ADMIN.
  bool is_root = false;

  // For the audit log: "uid 1003 (pid 42)" or "client NAME".
  std::string Describe() const;
};

// The process that connected to a Unix socket. Fails with kPermissionDenied if it is gone, or can't
// be told from another that has its pid. Reads nothing that the peer can make it wait for.
absl::StatusOr<Caller> IdentifyPeer(const DaemonConfig& config, int socket);

// Either may be empty. `subject` is that of a certificate that TLS has verified against client_ca.
// Fails with kUnauthenticated. Its time says nothing of the tokens.
absl::StatusOr<Caller> IdentifyClient(const DaemonConfig& config, absl::string_view bearer_token,
                                      absl::string_view subject);

// The account of a local uid.
std::string AccountOfUid(const DaemonConfig& config, uint32_t uid);

}  // namespace wideprof
