// An HTTP or HTTPS server with a thread for each connection.
//
//   ASSIGN_OR_RETURN(auto listener, Listener::Start({.address = {"127.0.0.1", 0}},
//       [](const HttpRequest& request) { return HttpResponse({.body = "ok\n"}); }));
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "gatekeeper/api/protocol.h"
#include "userspace/base/clock.h"
#include "userspace/base/file.h"
#include "userspace/config/values.h"

namespace wideprof::fleet {

struct HttpRequest {
  // The first of that name, in any letter case; empty if there is none.
  absl::string_view Header(absl::string_view name) const;
  absl::string_view Parameter(absl::string_view name) const;

  std::string method;
  std::string path;  // decoded
  api::Query query;
  api::Headers headers;
  std::string body;
  std::string bearer_token;  // as it was sent: compare its HashOfToken
  // Both empty unless the client showed a certificate that `client_ca_pem` vouches for. Any other
  // certificate is refused with 401 before a handler sees it.
  std::string certificate_subject;  // "CN=web1,O=Example"
  std::string certificate_name;     // "web1"
  std::string address;              // numeric
  int socket = -1;                  // only to poll, for whether the client has gone
};

// Without a Content-Type it is plain text.
struct HttpResponse : api::Response {
  HttpResponse() = default;
  explicit HttpResponse(api::Response response) : api::Response(std::move(response)) {}
  // As api::ToResponse has it.
  explicit HttpResponse(const absl::Status& failure) : api::Response(api::ToResponse(failure)) {}

  Fd file;  // if it is valid, this regular file is sent in place of the body
};

// Takes a body piece by piece, so that it need not fit in memory. Dropped if the client goes.
struct Upload {
  std::function<absl::Status(absl::string_view)> on_bytes;
  std::function<HttpResponse()> on_end;
};

struct ListenerOptions {
  ListenAddress address;
  // With these two it speaks only TLS.
  std::string certificate_pem;
  std::string key_pem;
  std::string client_ca_pem;

  size_t max_body_bytes = 1 << 20;  // but for an Upload
  unsigned max_connections = 128;
  unsigned max_connections_per_address = 32;
  // For a request to arrive, with a second more for each 64 KiB of it that has; and for any pause
  // in taking the response.
  int64_t patience_ns = 30 * kSecondNs;

  // May be empty. Sees each request before its body is read. A failure refuses it; an Upload takes
  // it in place of the handler; an empty Upload lets it go on.
  std::function<absl::StatusOr<Upload>(const HttpRequest&)> screen;
  // May be empty. Has the last word on each response, refusals included.
  std::function<void(const HttpRequest&, HttpResponse&)> finish;
};

class Listener {
 public:
  // Called on many threads at once, as is `screen`. It may block.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  static absl::StatusOr<std::unique_ptr<Listener>> Start(ListenerOptions options, Handler handler);
  // Waits for the handlers that run.
  virtual ~Listener() = default;

  virtual int port() const = 0;
  // "https://127.0.0.1:7461"
  virtual std::string url() const = 0;
};

}  // namespace wideprof::fleet
