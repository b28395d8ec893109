#include "gatekeeper/policy/peer_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

// After sys/socket.h, whose types they use.
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include <optional>

#include "absl/strings/str_cat.h"

namespace wideprof {
namespace {

// A process with more files open than this is not searched to the end.
constexpr int kMaxDescriptors = 1024;

uint64_t NetworkOf(int socket) {
  uint64_t cookie = 0;
  socklen_t size = sizeof cookie;
  getsockopt(socket, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size);
  return cookie;
}

// 0 if the other end is closed; nothing if the kernel does not answer.
std::optional<uint32_t> InodeOfOtherEnd(const Fd& kernel, int socket) {
  struct {
    nlmsghdr header;
    unix_diag_req body;
  } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
               {.sdiag_family = AF_UNIX,
                .udiag_ino = InodeOf(socket),
                .udiag_show = UDIAG_SHOW_PEER,
                .udiag_cookie = {~0U, ~0U}}};
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr attribute;
    uint32_t inode;
  } reply = {};
  if (send(kernel.get(), &request, sizeof request, 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT) < 0 ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return std::nullopt;
  }
  return reply.attribute.nla_type == UNIX_DIAG_PEER ? reply.inode : 0;
}

// Reading a link, unlike following it, asks nothing of the file's own filesystem.
std::string LinkAt(int folder, const std::string& name) {
  char text[64];
  const ssize_t size = readlinkat(folder, name.c_str(), text, sizeof text);
  return {text, size < 0 ? 0 : static_cast<size_t>(size)};
}

}  // namespace

OtherEnd FindOtherEnd(int socket, const TaskFolder& process) {
  const Fd kernel(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel.valid()) return OtherEnd::kNotHeld;
  // An accepted socket is in the network namespace of the one that connected.
  if (NetworkOf(socket) != NetworkOf(kernel.get())) {
    const std::string theirs = LinkAt(process.fd(), "ns/net");
    const bool is_apart = !theirs.empty() && theirs != LinkAt(AT_FDCWD, "/proc/self/ns/net");
    return is_apart ? OtherEnd::kElsewhere : OtherEnd::kNotHeld;
  }
  const std::optional<uint32_t> inode = InodeOfOtherEnd(kernel, socket);
  if (!inode) return OtherEnd::kNoKernelSupport;
  const std::string wanted = absl::StrCat("socket:[", *inode, "]");
  for (int fd = 0; *inode != 0 && fd < kMaxDescriptors; ++fd) {
    if (LinkAt(process.fd(), absl::StrCat("fd/", fd)) == wanted) return OtherEnd::kHeld;
  }
  return OtherEnd::kNotHeld;
}

}  // namespace wideprof
