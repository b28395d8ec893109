// Sends requests to daemons and other HTTP servers, any number at once, from an event loop. It uses
// no proxy and follows no redirect.
//
//   ASSIGN_OR_RETURN(auto client, Client::Create(loop));
//   ASSIGN_OR_RETURN(auto transfer, client->Start(endpoint, api::ToCall(request), receiver));
//   ...run the loop until receiver.on_end is called
#pragma once

#include <functional>
#include <memory>

#include "absl/container/btree_map.h"
#include "gatekeeper/api/requests.h"
#include "userspace/base/event_loop.h"
#include "userspace/client/endpoint.h"

namespace wideprof::client {

// Called from the loop. Only on_end may destroy its transfer; the others end it by failing.
struct Receiver {
  // The request was accepted. May be empty.
  std::function<absl::Status(const api::Headers&)> on_begin;
  std::function<absl::Status(absl::string_view)> on_bytes;
  // Once. OK if the response was whole; else the daemon's refusal, or what went wrong:
  // kFailedPrecondition if no daemon is at a local socket.
  std::function<void(absl::Status)> on_end;
};

// A receiver that gathers a body of up to `max_bytes`.
Receiver WholeBody(size_t max_bytes, std::function<void(absl::StatusOr<std::string>)> on_end);

// A request to a server that is not a daemon.
struct WebRequest {
  std::string method = "GET";
  std::string url;       // http:// or https://, with its path, and any query already escaped
  api::Query query;      // more parameters, to be escaped
  api::Headers headers;  // such as Content-Type. One with a line break in it is refused
  std::string body;
  Credentials credentials;
  int body_fd = -1;  // in place of `body`: read to its end while it is sent, which blocks the loop
  int64_t stall_limit_ns = 0;  // if not 0, it fails once next to nothing has moved for so long
};

// The status with which a server refused a request; 0 if `failure` has another cause.
int HttpStatusOf(const absl::Status& failure);
// That refusal's Retry-After header, and the start of its body as it came. Either may be empty.
std::string RetryAfterOf(const absl::Status& failure);
std::string BodyOf(const absl::Status& failure);

class Client {
 public:
  // Destroying it abandons the request. It must not outlive the client.
  class Transfer {
   public:
    ~Transfer();

   private:
    friend class Client;
    Transfer(Client& client, Endpoint endpoint, Receiver receiver);
    void Aim(const std::string& method, const std::string& url, int64_t time_limit_ns);
    void Load(WebRequest request);
    int ConnectError() const;
    bool RetryIfQueueIsFull();
    void Deliver();
    absl::Status DeliverBody(int http_status);
    absl::Status Outcome(int http_status) const;

    Client& client_;
    const uint64_t id_;
    const Endpoint endpoint_;
    Receiver receiver_;
    void* curl_;
    void* request_headers_ = nullptr;  // libcurl's list
    std::string request_body_;
    int request_body_fd_ = -1;
    const int64_t start_ns_ = MonotonicNs();
    int socket_ = -1;  // libcurl's
    absl::Status server_check_;
    EventLoop::Watch retry_;
    char error_[256] = {};
    // libcurl can't be called from its own callbacks, so what they learn waits here.
    api::Headers headers_;
    std::string bytes_;
    bool has_headers_ = false;
    bool has_begun_ = false;
    std::optional<int> result_;
  };

  // Loads libcurl, which takes 4 ms and 6 MB that a direct recording is spared.
  static absl::StatusOr<std::unique_ptr<Client>> Create(EventLoop& loop);
  ~Client();

  // With no time limit, only connecting has one.
  absl::StatusOr<std::unique_ptr<Transfer>> Start(const Endpoint& endpoint, const api::Call& call,
                                                  Receiver receiver, int64_t time_limit_ns = 0);
  absl::StatusOr<std::unique_ptr<Transfer>> Start(WebRequest request, Receiver receiver,
                                                  int64_t time_limit_ns);

 private:
  absl::StatusOr<std::unique_ptr<Transfer>> Add(std::unique_ptr<Transfer> transfer);
  explicit Client(EventLoop& loop) : loop_(loop) {}
  static int OnSocketWish(void* curl, int socket, int wish, void* self, void* unused);
  static int OnTimerWish(void* multi, long ms, void* self);
  void OnSocketsReady();
  void Act(int socket);

  EventLoop& loop_;
  void* multi_ = nullptr;
  Fd sockets_;  // an epoll of libcurl's
  EventLoop::Watch watch_;
  EventLoop::Watch timer_;
  uint64_t next_id_ = 0;
  absl::btree_map<uint64_t, Transfer*> transfers_;
};

// Asks for something small, and waits for it.
absl::StatusOr<std::string> Fetch(const Endpoint& endpoint, const api::Call& call,
                                  int64_t time_limit_ns);
absl::StatusOr<std::string> Fetch(WebRequest request, int64_t time_limit_ns);

}  // namespace wideprof::client
