#include "gatekeeper/http/server.h"

#include <poll.h>
#include <sys/socket.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "gatekeeper/http/connection.h"
#include "gatekeeper/http/connection_job.h"
#include "userspace/base/client_socket.h"
#include "userspace/base/clock.h"

namespace wideprof::http {
namespace {

// Each door has places of its own, so that none can crowd out another. Together they are fewer
// than the job runner's slots for connections.
constexpr Caps kLocalCaps = {.total = 48,
                             .per_account = 10,
                             .for_root = 24,
                             .per_account_per_second = 50,
                             .total_per_second = 200};
constexpr Caps kRemoteCaps = {
    .total = 32, .per_account = 8, .per_account_per_second = 25, .total_per_second = 100};
constexpr Caps kMetricsCaps = {
    .total = 8, .per_account = 2, .per_account_per_second = 10, .total_per_second = 40};

constexpr size_t kMaxRefusedKept = 32;
// They are sent to each job, and must fit its socket's buffer for that not to block.
constexpr size_t kMaxCredentialBytes = 96 << 10;

size_t IndexOf(Door door) { return static_cast<size_t>(door); }

const std::string& AddressOf(const ServerConfig& config, Door door) {
  if (door == Door::kLocal) return config.socket_path;
  return door == Door::kRemote ? config.remote_address : config.metrics_address;
}

std::string CannedResponse(const absl::Status& reason) {
  const api::Response response = api::ToResponse(reason);
  std::string text = absl::StrCat("HTTP/1.1 ", response.status, " Refused\r\nConnection: close\r\n",
                                  "Content-Type: ", api::kTextType,
                                  "\r\nContent-Length: ", response.body.size(), "\r\n");
  for (const auto& [name, value] : response.headers)
    absl::StrAppend(&text, name, ": ", value, "\r\n");
  return absl::StrCat(text, "\r\n", response.body);
}

}  // namespace

Server::Server(EventLoop& loop, JobRunner& runner, Identify identify, Handler handler)
    : loop_(loop),
      runner_(runner),
      identify_(std::move(identify)),
      handler_(std::move(handler)),
      admissions_{Admission(kLocalCaps), Admission(kRemoteCaps), Admission(kMetricsCaps)} {}

Server::~Server() = default;

absl::Status Server::Listen(const ServerConfig& config) {
  if (!config.remote_address.empty()) RETURN_IF_ERROR(CheckCredentials(runner_, config.tls));
  constexpr Door kDoors[] = {Door::kLocal, Door::kRemote, Door::kMetrics};
  std::array<std::unique_ptr<Listener>, kDoorCount> opened;
  for (const Door door : kDoors) {
    const std::string& address = AddressOf(config, door);
    if (address.empty() || address == AddressOf(config_, door)) continue;
    const auto on_accept = [this, door](Fd socket) { Accept(std::move(socket), door); };
    ASSIGN_OR_RETURN(opened[IndexOf(door)],
                     door == Door::kLocal ? Listener::OnPath(loop_, address, on_accept)
                                          : Listener::OnAddress(loop_, address, on_accept,
                                                                listeners_[IndexOf(door)].get()));
  }
  for (const Door door : kDoors) {
    if (AddressOf(config, door) != AddressOf(config_, door)) {
      listeners_[IndexOf(door)] = std::move(opened[IndexOf(door)]);
    }
  }
  config_ = config;
  return absl::OkStatus();
}

int Server::port(Door door) const {
  return listeners_[IndexOf(door)] ? listeners_[IndexOf(door)]->port() : 0;
}

void Server::Accept(Fd socket, Door door) {
  // Only a Unix socket shows this: the client has gone already, so nobody need be forked for it.
  if (pollfd state = {socket.get()}; poll(&state, 1, 0) != 1) {
    const absl::Status status = StartConnection(socket.get(), door);
    if (!status.ok()) return Refuse(std::move(socket), door, status);
  }
  CloseWithoutWaiting(std::move(socket));
}

absl::Status Server::StartConnection(int socket, Door door) {
  ASSIGN_OR_RETURN(Peer peer, identify_(socket, door));
  const Source source = SourceOf(socket);
  if (peer.account.empty()) peer.account = source.network;
  Admission& admission = admissions_[IndexOf(door)];
  RETURN_IF_ERROR(admission.Enter(peer.account, peer.is_root, MonotonicNs()));
  const auto leave = [&admission, account = peer.account, is_root = peer.is_root] {
    admission.Leave(account, is_root);
  };
  absl::Cleanup leave_on_failure = leave;

  const bool is_remote = door == Door::kRemote;
  const ConnectionOrder order = {config_.deadlines, is_remote ? config_.tls : TlsCredentials()};
  ASSIGN_OR_RETURN(auto channel, SocketPair(SOCK_SEQPACKET));
  ASSIGN_OR_RETURN(Job job,
                   runner_.Run(ServeConnection, Encode(order), {socket, channel.second.get()},
                               order.deadlines.request_s * kSecondNs, JobKind::kConnection));
  const auto connection =
      std::make_shared<Connection>(loop_, std::move(job), std::move(channel.first));
  const uint64_t id = ++next_connection_id_;
  const auto on_request =
      [this, id, is_remote,
       known = Request{door, std::move(peer.context), source.address}](ParsedRequest parsed) {
        Request request = known;
        request.call = std::move(parsed.call);
        if (is_remote) {
          request.bearer_token = std::move(parsed.bearer_token);
          request.certificate_subject = std::move(parsed.certificate_subject);
        }
        handler_(std::move(request), Exchange(connections_.at(id)));
      };
  const auto on_job_end = [this, id, leave] {
    leave();
    connections_.erase(id);
  };
  RETURN_IF_ERROR(connection->Start({on_request, on_job_end}));
  connections_[id] = connection;
  std::move(leave_on_failure).Cancel();
  return absl::OkStatus();
}

void Server::Refuse(Fd socket, Door door, const absl::Status& reason) {
  ++refused_connections_;
  if (door == Door::kRemote) return;  // to tell it why would take a handshake
  const std::string response = CannedResponse(reason);
  send(socket.get(), response.data(), response.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  shutdown(socket.get(), SHUT_WR);
  refused_.push_back(std::move(socket));
  const auto close_down_to = [this](size_t count) {
    for (; refused_.size() > count; refused_.pop_front())
      CloseWithoutWaiting(std::move(refused_.front()));
  };
  close_down_to(kMaxRefusedKept);
  refused_timer_ = loop_.At(MonotonicNs() + kSecondNs, [close_down_to] { close_down_to(0); });
}

absl::Status CheckCredentials(JobRunner& runner, const TlsCredentials& tls) {
  const std::string order = Encode(ConnectionOrder{.tls = tls});
  if (order.size() > kMaxCredentialBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the certificate, key and client CA may be ",
                                                   kMaxCredentialBytes >> 10, " KiB in all"));
  }
  ASSIGN_OR_RETURN(Job job,
                   runner.Run(TryCredentials, order, {}, 2 * kSecondNs, JobKind::kConnection));
  std::string fault;
  Job::State state = Job::State::kRunning;
  while ((state = job.Receive([&](absl::string_view reply) { fault = std::string(reply); })) ==
         Job::State::kRunning) {
    pollfd readable = {job.fd(), POLLIN};
    poll(&readable, 1, 100);
  }
  if (state == Job::State::kFailed)
    return absl::UnavailableError("the job that tries the TLS credentials failed");
  return fault.empty() ? absl::OkStatus() : absl::InvalidArgumentError(fault);
}

}  // namespace wideprof::http
