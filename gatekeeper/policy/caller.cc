#include "gatekeeper/policy/caller.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "absl/strings/str_cat.h"
#include "gatekeeper/policy/peer_socket.h"
#include "gatekeeper/policy/task_folder.h"
#include "userspace/base/text.h"
#include "userspace/config/credentials.h"

namespace wideprof {
namespace {

// Newer than Debian 12's headers.
constexpr int kPeerPidfd = 77;                        // SO_PEERPIDFD, Linux 6.5
constexpr uint64_t kGetPidNamespace = _IO(0xFF, 5);   // PIDFD_GET_PID_NAMESPACE, Linux 6.11
constexpr uint64_t kGetUserNamespace = _IO(0xFF, 9);  // PIDFD_GET_USER_NAMESPACE

template <typename T>
bool GetOption(int socket, int option, T& value) {
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0;
}

absl::StatusOr<std::vector<uint32_t>> GroupsOfPeer(int socket) {
  socklen_t size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<uint32_t> groups(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
    return ErrnoError("can't read its groups");
  }
  return groups;
}

// The process that connected.
struct Peer {
  // The pidfd comes first, because newer kernels make procfs's links wait for an exec.
  absl::StatusOr<Fd> OpenNamespace(uint64_t request, const char* link) const {
    if (pidfd.valid()) {
      if (Fd opened(ioctl(pidfd.get(), request, 0)); opened.valid()) return opened;
      if (errno != ENOTTY) return ErrnoError("can't read its namespaces");
    }
    return folder.OpenEntry(link);
  }

  TaskFolder folder;
  Fd pidfd;  // if the kernel gives one
  // If not, `folder` is that of a process with the peer's ids, which is not enough to be root.
  bool is_certain = true;
};

absl::StatusOr<Peer> FindPeer(int socket, pid_t pid) {
  if (pid == 0) return absl::NotFoundError("it is outside the daemon's pid namespace");
  ASSIGN_OR_RETURN(TaskFolder folder, TaskFolder::Open(pid));
  if (int fd = -1; GetOption(socket, kPeerPidfd, fd)) {
    Fd pidfd(fd);
    // If it still lives, it had this pid when the folder was opened.
    pollfd ended = {fd, POLLIN};
    if (poll(&ended, 1, 0) != 0) return absl::NotFoundError("it has ended");
    return Peer{std::move(folder), std::move(pidfd)};
  }
  if (errno != ENOPROTOOPT) return ErrnoError("can't find it");
  const OtherEnd end = FindOtherEnd(socket, folder);
  if (end == OtherEnd::kNotHeld) return absl::NotFoundError("it does not hold the connection");
  return Peer{std::move(folder), Fd(), end == OtherEnd::kHeld};
}

// Whoever made a user namespace answers for all the uids in it. `chain` ends with our own.
uint32_t ResponsibleUid(uint32_t uid, const std::vector<Fd>& chain) {
  uid_t maker = 0;
  if (chain.size() > 1) ioctl(chain[chain.size() - 2].get(), NS_GET_OWNER_UID, &maker);
  return maker != 0 ? maker : uid;
}

absl::StatusOr<Caller> DescribePeer(const DaemonConfig& config, int socket) {
  ucred connected{};
  if (!GetOption(socket, SO_PEERCRED, connected)) return ErrnoError("can't read its ids");
  Caller caller = {.uid = connected.uid, .gid = connected.gid, .pid = uint32_t(connected.pid)};
  ASSIGN_OR_RETURN(caller.groups, GroupsOfPeer(socket));
  ASSIGN_OR_RETURN(const Peer peer, FindPeer(socket, connected.pid));

  // The ids are those of the connect, so a setuid exec since then gains nothing.
  ASSIGN_OR_RETURN(const TaskStatus now, peer.folder.ReadStatus());
  const bool has_same_ids = now.uids[1] == caller.uid && now.gids[1] == caller.gid;
  if (!peer.is_certain && !has_same_ids) return absl::NotFoundError("its ids have changed");

  // A process never leaves its pid namespace.
  ASSIGN_OR_RETURN(const Fd pids, peer.OpenNamespace(kGetPidNamespace, "ns/pid"));
  const uint32_t inode = InodeOf(pids.get());
  if (inode == 0) return ErrnoError("can't read its pid namespace");
  caller.pid_namespace = inode == kFirstPidNamespace ? 0 : inode;

  // After the capabilities: a new user namespace gives all of them, and there is no way back.
  ASSIGN_OR_RETURN(Fd users, peer.OpenNamespace(kGetUserNamespace, "ns/user"));
  caller.is_root = caller.uid == 0 && peer.is_certain && has_same_ids &&
                   (now.effective_capabilities >> CAP_SYS_ADMIN & 1) != 0 &&
                   InodeOf(users.get()) == kFirstUserNamespace;
  caller.account =
      AccountOfUid(config, ResponsibleUid(caller.uid, NamespaceAndAncestors(std::move(users))));
  return caller;
}

}  // namespace

std::string Caller::Describe() const {
  return remote ? absl::StrCat("client ", Printable(remote->name))
                : absl::StrCat("uid ", uid, " (pid ", pid, ")");
}

std::string AccountOfUid(const DaemonConfig& config, uint32_t uid) {
  for (const SubordinateUids& range : config.subordinate_uids) {
    if (uid >= range.first && uid - range.first < range.count) {
      return absl::StrCat("uid ", range.owner);
    }
  }
  return absl::StrCat("uid ", uid);
}

absl::StatusOr<Caller> IdentifyPeer(const DaemonConfig& config, int socket) {
  absl::StatusOr<Caller> caller = DescribePeer(config, socket);
  if (caller.ok()) return caller;
  return absl::PermissionDeniedError(
      absl::StrCat("can't identify the process that connected: ", caller.status().message()));
}

absl::StatusOr<Caller> IdentifyClient(const DaemonConfig& config, absl::string_view bearer_token,
                                      absl::string_view subject) {
  const std::string hash = HashOfToken(bearer_token);
  const RemoteClient* best = nullptr;
  int best_score = 0;
  for (const RemoteClient& client : config.remote.clients) {
    const bool needs_token = !client.token_sha256.empty();
    const bool needs_subject = !client.subject.empty();
    const bool has_token = client.token_sha256.size() == hash.size() &&
                           CRYPTO_memcmp(client.token_sha256.data(), hash.data(), hash.size()) == 0;
    const bool has_subject = needs_subject && client.subject == subject;
    // Of several that fit, the one that demands the most.
    const int score = 2 * has_token + has_subject;
    if (has_token == needs_token && has_subject == needs_subject && score > best_score) {
      best = &client;
      best_score = score;
    }
  }
  if (best == nullptr) {
    return absl::UnauthenticatedError(
        "no [[remote.client]] has this token or certificate. Give --token-file, or --cert and "
        "--key");
  }
  Caller caller = {.remote = Caller::Remote{best->name, best->rights}};
  caller.account = caller.Describe();
  return caller;
}

}  // namespace wideprof
