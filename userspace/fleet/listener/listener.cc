#include "userspace/fleet/listener/listener.h"

#include <microhttpd.h>
#include <sys/stat.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "gatekeeper/http/listener.h"
#include "gatekeeper/http/tls.h"
#include "userspace/base/units.h"
#include "userspace/fleet/listener/deadlines.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kNsPerByte = kSecondNs / (64 << 10);
// A client that is still sending when its connection closes may never see why it was refused.
constexpr uint64_t kMaxSkippedBytes = 1 << 20;

// One request, from its head to its response.
struct Exchange {
  HttpRequest request;
  Upload upload;
  std::optional<HttpResponse> refusal;
  uint64_t body_bytes = 0;
  int64_t start_ns = MonotonicNs();
};

int SocketOf(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

api::Query PairsOf(MHD_Connection* connection, MHD_ValueKind kind) {
  const auto add = [](void* pairs, MHD_ValueKind, const char* name, size_t name_size,
                      const char* value, size_t value_size) {
    static_cast<api::Query*>(pairs)->emplace_back(absl::string_view(name, name_size),
                                                  absl::string_view(value, value_size));
    return MHD_YES;
  };
  api::Query pairs;
  MHD_get_connection_values_n(connection, kind, add, &pairs);
  return pairs;
}

MHD_Response* BodyOf(HttpResponse& response) {
  struct stat status{};
  if (!response.file.valid() || fstat(response.file.get(), &status) != 0) {
    return MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                           MHD_RESPMEM_MUST_COPY);
  }
  return MHD_create_response_from_fd64(status.st_size, response.file.Release());
}

MHD_Result Send(MHD_Connection* connection, HttpResponse response) {
  MHD_Response* body = BodyOf(response);
  if (body == nullptr) return MHD_NO;
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(body, name.c_str(), value.c_str());
  if (MHD_get_response_header(body, MHD_HTTP_HEADER_CONTENT_TYPE) == nullptr)
    MHD_add_response_header(body, MHD_HTTP_HEADER_CONTENT_TYPE, api::kTextType);
  MHD_add_response_header(body, "X-Content-Type-Options", "nosniff");
  const MHD_Result result = MHD_queue_response(connection, response.status, body);
  MHD_destroy_response(body);
  return result;
}

class ThreadedListener final : public Listener {
 public:
  ThreadedListener(ListenerOptions options, Handler handler)
      : options_(std::move(options)), handler_(std::move(handler)) {}
  ~ThreadedListener() override { MHD_stop_daemon(daemon_); }

  absl::Status Listen();
  int port() const override { return options_.address.port; }
  std::string url() const override {
    return absl::StrCat(is_tls() ? "https://" : "http://", options_.address.ToString());
  }

 private:
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* method, const char* version, const char* bytes,
                              size_t* size, void** state);
  static void OnRequestEnd(void* self, MHD_Connection* connection, void** state,
                           MHD_RequestTerminationCode why);
  static void OnConnection(void* self, MHD_Connection* connection, void** unused,
                           MHD_ConnectionNotificationCode news);

  bool is_tls() const { return !options_.key_pem.empty(); }
  void AwaitRequest(MHD_Connection* connection) {
    deadlines_.Set(SocketOf(connection), MonotonicNs() + options_.patience_ns);
  }
  absl::Status ReadHead(MHD_Connection* connection, Exchange& exchange) const;
  void TakeBytes(absl::string_view bytes, Exchange& exchange) const;

  ListenerOptions options_;
  const Handler handler_;
  SocketDeadlines deadlines_;
  MHD_Daemon* daemon_ = nullptr;
};

absl::Status ThreadedListener::Listen() {
  ASSIGN_OR_RETURN(Fd socket, http::ListenOn(options_.address.ToString()));
  options_.address.port = http::PortOf(socket.get());
  std::vector<MHD_OptionItem> options = {
      {MHD_OPTION_LISTEN_SOCKET, socket.Release()},
      {MHD_OPTION_CONNECTION_LIMIT, options_.max_connections},
      {MHD_OPTION_PER_IP_CONNECTION_LIMIT, options_.max_connections_per_address},
      {MHD_OPTION_CONNECTION_MEMORY_LIMIT, 128 << 10},
      {MHD_OPTION_CONNECTION_TIMEOUT, (options_.patience_ns + kSecondNs - 1) / kSecondNs},
      {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(OnRequestEnd), this},
      {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<intptr_t>(OnConnection), this},
  };
  const auto add_text = [&](MHD_OPTION option, const char* text) {
    if (is_tls() && *text != '\0') options.push_back({option, 0, const_cast<char*>(text)});
  };
  add_text(MHD_OPTION_HTTPS_MEM_CERT, options_.certificate_pem.c_str());
  add_text(MHD_OPTION_HTTPS_MEM_KEY, options_.key_pem.c_str());
  add_text(MHD_OPTION_HTTPS_MEM_TRUST, options_.client_ca_pem.c_str());
  add_text(MHD_OPTION_HTTPS_PRIORITIES, http::kTlsPriorities);
  options.push_back({MHD_OPTION_END});
  const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                         MHD_USE_ITC | (is_tls() ? MHD_USE_TLS : 0);
  daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, OnRequest, this, MHD_OPTION_ARRAY,
                             options.data(), MHD_OPTION_END);
  if (daemon_ != nullptr) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("can't serve ", url(), is_tls() ? ". Check the certificate and its key" : ""));
}

absl::Status ThreadedListener::ReadHead(MHD_Connection* connection, Exchange& exchange) const {
  HttpRequest& request = exchange.request;
  request.query = PairsOf(connection, MHD_GET_ARGUMENT_KIND);
  request.headers = PairsOf(connection, MHD_HEADER_KIND);
  request.address = http::SourceOf(SocketOf(connection)).address;
  request.socket = SocketOf(connection);
  request.bearer_token = api::BearerTokenOf(request.Header(MHD_HTTP_HEADER_AUTHORIZATION));
  if (is_tls()) {
    void* session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    ASSIGN_OR_RETURN(
        request.certificate_subject,
        http::VerifiedSubject(static_cast<gnutls_session_t>(session), &request.certificate_name));
  }
  if (options_.screen) {
    ASSIGN_OR_RETURN(exchange.upload, options_.screen(request));
  }
  return absl::OkStatus();
}

void ThreadedListener::TakeBytes(absl::string_view bytes, Exchange& exchange) const {
  if (exchange.upload.on_bytes) {
    if (const absl::Status status = exchange.upload.on_bytes(bytes); !status.ok())
      exchange.refusal.emplace(status);
  } else if (exchange.body_bytes <= options_.max_body_bytes) {
    exchange.request.body.append(bytes.data(), bytes.size());
  } else {
    exchange.refusal.emplace(api::Response{
        .status = 413,
        .body = absl::StrCat("a body may have ", FormatBytes(options_.max_body_bytes), "\n")});
  }
  if (exchange.refusal) exchange.body_bytes = 0;
}

MHD_Result ThreadedListener::OnRequest(void* self, MHD_Connection* connection, const char* path,
                                       const char* method, const char* /*version*/,
                                       const char* bytes, size_t* size, void** state) {
  auto& listener = *static_cast<ThreadedListener*>(self);
  const bool is_head = *state == nullptr;
  if (is_head) *state = new Exchange{{method, path}};
  auto& exchange = *static_cast<Exchange*>(*state);
  const auto send = [&](HttpResponse response) {
    if (listener.options_.finish) listener.options_.finish(exchange.request, response);
    return Send(connection, std::move(response));
  };
  if (is_head) {
    const absl::Status status = listener.ReadHead(connection, exchange);
    if (status.ok()) return MHD_YES;
    exchange.refusal.emplace(status);
    uint64_t length = 0;
    const bool is_long = absl::SimpleAtoi(exchange.request.Header("Content-Length"), &length) &&
                         length > kMaxSkippedBytes;
    return is_long ? send(*std::move(exchange.refusal)) : MHD_YES;
  }
  if (*size != 0) {
    exchange.body_bytes += *size;
    const absl::string_view piece(bytes, std::exchange(*size, 0));
    if (exchange.refusal) return exchange.body_bytes <= kMaxSkippedBytes ? MHD_YES : MHD_NO;
    listener.deadlines_.Set(SocketOf(connection),
                            exchange.start_ns + listener.options_.patience_ns +
                                static_cast<int64_t>(exchange.body_bytes) * kNsPerByte);
    listener.TakeBytes(piece, exchange);
    return MHD_YES;
  }
  listener.deadlines_.Clear(SocketOf(connection));
  if (exchange.refusal) return send(*std::move(exchange.refusal));
  return send(exchange.upload.on_end ? exchange.upload.on_end()
                                     : listener.handler_(exchange.request));
}

void ThreadedListener::OnRequestEnd(void* self, MHD_Connection* connection, void** state,
                                    MHD_RequestTerminationCode /*why*/) {
  delete static_cast<Exchange*>(std::exchange(*state, nullptr));
  static_cast<ThreadedListener*>(self)->AwaitRequest(connection);
}

void ThreadedListener::OnConnection(void* self, MHD_Connection* connection, void** /*unused*/,
                                    MHD_ConnectionNotificationCode news) {
  auto& listener = *static_cast<ThreadedListener*>(self);
  news == MHD_CONNECTION_NOTIFY_STARTED ? listener.AwaitRequest(connection)
                                        : listener.deadlines_.Clear(SocketOf(connection));
}

}  // namespace

absl::string_view HttpRequest::Header(absl::string_view name) const {
  for (const auto& [each, value] : headers) {
    if (absl::EqualsIgnoreCase(each, name)) return value;
  }
  return "";
}

absl::string_view HttpRequest::Parameter(absl::string_view name) const {
  for (const auto& [each, value] : query) {
    if (each == name) return value;
  }
  return "";
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(ListenerOptions options,
                                                          Handler handler) {
  auto listener = std::make_unique<ThreadedListener>(std::move(options), std::move(handler));
  RETURN_IF_ERROR(listener->Listen());
  return listener;
}

}  // namespace wideprof::fleet
