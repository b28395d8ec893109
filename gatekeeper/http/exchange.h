// The two ways to answer a request: from the event loop, or from a job.
#pragma once

#include <functional>
#include <memory>

#include "gatekeeper/api/protocol.h"
#include "userspace/base/file.h"

namespace wideprof::http {

class Connection;

// The handler may move it away and answer later. No call blocks or calls back, and once the client
// has vanished every call does nothing. If it is destroyed before the response is complete, the
// client gets what was written and then an error.
class Exchange {
 public:
  Exchange() = default;
  explicit Exchange(std::weak_ptr<Connection> connection) : connection_(std::move(connection)) {}
  Exchange(Exchange&& other) noexcept { *this = std::move(other); }
  Exchange& operator=(Exchange&& other) noexcept;
  ~Exchange();

  // A whole response. Content-Type is plain text unless it is given.
  void Respond(const api::Response& response);

  // Or a stream. A client that is more than a megabyte behind at a Write is cut off.
  void Begin(int status, const api::Headers& headers);
  void Write(absl::string_view bytes);
  void End();

  // Called from the loop, at most once, when the client has gone or was cut off before the
  // response was complete. It may destroy this exchange, and is never called after that.
  // Set it before the handler returns, or a client that vanishes at once goes unreported.
  void OnVanished(std::function<void()> callback);

  // In place of all the above: a descriptor for a job's ResponseWriter. Close it once the job has
  // its copy. Invalid if the client has vanished.
  Fd Detach();

 private:
  std::weak_ptr<Connection> connection_;
};

// Blocks while the client is slow, and works in a confined job. Each call returns false once the
// client has gone. If it is destroyed, or its process dies, before End, the client sees an error.
class ResponseWriter {
 public:
  explicit ResponseWriter(Fd detached) : channel_(std::move(detached)) {}

  bool Respond(const api::Response& response);

  bool Begin(int status, const api::Headers& headers);
  bool Write(absl::string_view bytes);
  bool End();

 private:
  Fd channel_;
};

}  // namespace wideprof::http
