// The daemon's HTTP front. This process only accepts: it never reads a client's bytes. Each
// connection goes to a confined job of its own (connection_job.h), which does TLS, parses one
// request, and passes on a small message. Everything here runs on the event loop and never blocks.
//
//   http::Server server(loop, runner, identify, [](http::Request request, http::Exchange exchange)
//   {
//     exchange.Respond({.body = "hello\n"});
//   });
//   RETURN_IF_ERROR(server.Listen({.socket_path = "/run/wideprof/socket"}));
#pragma once

#include <any>
#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "gatekeeper/api/requests.h"
#include "gatekeeper/http/admission.h"
#include "gatekeeper/http/exchange.h"
#include "gatekeeper/http/listener.h"
#include "gatekeeper/http/messages.h"
#include "userspace/base/event_loop.h"
#include "userspace/base/job.h"

namespace wideprof::http {

// Who is at the other end of a socket, as far as the socket itself tells.
struct Peer {
  std::any context;  // for the handler
  // Whose caps the connection counts against. Left empty, it is the source address (for IPv6, its
  // /64), which suits the two TCP doors.
  std::string account;
  bool is_root = false;  // has room of its own, and no cap but that
};

struct Request {
  Door door = Door::kLocal;
  std::any context;
  std::string address;  // of a TCP client, without the port
  api::Call call;
  // These two are empty but at the remote door.
  std::string bearer_token;
  std::string certificate_subject;  // verified against client_ca; as RFC 4514 writes it
};

struct ServerConfig {
  // An empty one leaves that door shut. An address is numeric: "0.0.0.0:7460" or "[::1]:7460".
  std::string socket_path;
  std::string remote_address;
  std::string metrics_address;
  TlsCredentials tls;  // for the remote door
  Deadlines deadlines;
};

class Server {
 public:
  // Runs at accept. A failure is sent to the client, and the connection is closed.
  using Identify = std::function<absl::StatusOr<Peer>(int socket, Door door)>;
  using Handler = std::function<void(Request request, Exchange exchange)>;

  // The connections' jobs have slots of their own in `runner`.
  Server(EventLoop& loop, JobRunner& runner, Identify identify, Handler handler);
  // Cuts off the open connections, and removes the Unix socket.
  ~Server();

  // Opens the doors, or on a later call changes them: all of `config` takes effect or, on failure,
  // none. Open connections go on. It waits a few milliseconds for a job to try the credentials.
  absl::Status Listen(const ServerConfig& config);

  // The port of a TCP door, which is news if 0 was asked for.
  int port(Door door) const;
  // To stop gently: Listen({}), end the exchanges, and run the loop until this is 0.
  size_t open_connections() const { return connections_.size(); }
  // Connections turned away at accept, since the start.
  uint64_t refused_connections() const { return refused_connections_; }

 private:
  void Accept(Fd socket, Door door);
  absl::Status StartConnection(int socket, Door door);
  void Refuse(Fd socket, Door door, const absl::Status& reason);

  EventLoop& loop_;
  JobRunner& runner_;
  const Identify identify_;
  const Handler handler_;
  ServerConfig config_;
  std::array<std::unique_ptr<Listener>, kDoorCount> listeners_;
  std::array<Admission, kDoorCount> admissions_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Connection>> connections_;
  uint64_t next_connection_id_ = 0;
  // Refused sockets stay open a moment, so that the client can send its request and read why.
  std::deque<Fd> refused_;
  EventLoop::Watch refused_timer_;
  uint64_t refused_connections_ = 0;
};

// Whether GnuTLS accepts them, which it is asked in a job. For --check-config; Listen does it too.
absl::Status CheckCredentials(JobRunner& runner, const TlsCredentials& tls);

}  // namespace wideprof::http
