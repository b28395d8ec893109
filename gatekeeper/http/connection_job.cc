#include "gatekeeper/http/connection_job.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <sstream>

#include "gatekeeper/http/libraries.h"
#include "gatekeeper/http/messages.h"
#include "gatekeeper/http/tls.h"

namespace wideprof::http {
namespace {

// libmicrohttpd answers 414 or 431 to a request that takes more than about half of this.
constexpr size_t kConnectionMemoryBytes = 64 << 10;
// Beyond what the job has when it is confined.
constexpr uint64_t kHeapBytes = 8 << 20;

uint64_t DataBytesInUse() {
  std::istringstream fields(ReadFirstLine("/proc/self/statm"));
  uint64_t pages = 0;
  for (int field = 0; field < 6; ++field) fields >> pages;  // the sixth is data and stack
  return pages * getpagesize();
}

// Carries one request to the core and its response back. libmicrohttpd calls it, and since there
// is no other connection it may block there.
class Relay {
 public:
  Relay(ConnectionOrder order, int client, int channel)
      : order_(std::move(order)), client_(client), channel_(channel) {}

  // Reads nothing from the client yet.
  bool Prepare();
  void Run();

 private:
  static MHD_Result OnRequest(void* self, MHD_Connection* connection, const char* path,
                              const char* method, const char* version, const char* body,
                              size_t* body_bytes, void** state);
  static ssize_t OnRoomForBody(void* self, uint64_t offset, char* buffer, size_t size);

  bool IsOpen() const;
  bool is_tls() const { return !order_.tls.key.empty(); }
  absl::StatusOr<ParsedRequest> Parse(const char* method, const char* path) const;
  absl::string_view Header(const char* name) const;
  MHD_Result Forward(const ParsedRequest& request, bool can_stream);
  absl::string_view AwaitMessage();
  MHD_Result Answer(const absl::Status& failure) const;
  MHD_Result Queue(int status, const api::Headers& headers, MHD_Response* response) const;

  const ConnectionOrder order_;
  const int client_;
  const int channel_;
  MHD_Daemon* daemon_ = nullptr;
  MHD_Connection* connection_ = nullptr;
  char message_[kMaxMessageBytes];
  absl::string_view unsent_;  // of message_
};

bool Relay::Prepare() {
  std::vector<MHD_OptionItem> options = {
      {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionMemoryBytes},
      {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1}};
  const auto add_text = [&](MHD_OPTION option, const char* text) {
    if (*text != '\0') options.push_back({option, 0, const_cast<char*>(text)});
  };
  if (is_tls()) {
    add_text(MHD_OPTION_HTTPS_MEM_CERT, order_.tls.certificate.c_str());
    add_text(MHD_OPTION_HTTPS_MEM_KEY, order_.tls.key.c_str());
    add_text(MHD_OPTION_HTTPS_MEM_TRUST, order_.tls.client_ca.c_str());
    add_text(MHD_OPTION_HTTPS_PRIORITIES, kTlsPriorities);
  }
  options.push_back({MHD_OPTION_END});
  // Without a date it needs no time zone, which is a file.
  const unsigned flags =
      MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK | (is_tls() ? MHD_USE_TLS : 0);
  daemon_ = LIBRARY(MHD_start_daemon)(flags, 0, nullptr, nullptr, OnRequest, this, MHD_OPTION_ARRAY,
                                      options.data(), MHD_OPTION_END);
  const sockaddr unused{};
  return daemon_ != nullptr &&
         LIBRARY(MHD_add_connection)(daemon_, client_, &unused, sizeof unused) == MHD_YES;
}

// The library's count of connections would not do: one that it has closed stays in that count until
// a next turn, which nothing would wake.
bool Relay::IsOpen() const {
  fd_set reads{}, writes{}, errors{};
  int last = -1;
  LIBRARY(MHD_get_fdset2)(daemon_, &reads, &writes, &errors, &last, FD_SETSIZE);
  return last >= 0;
}

void Relay::Run() {
  while (LIBRARY(MHD_run_wait)(daemon_, -1) == MHD_YES && IsOpen()) {
  }
}

MHD_Result Relay::OnRequest(void* self, MHD_Connection* connection, const char* path,
                            const char* method, const char* version, const char* /*body*/,
                            size_t* /*body_bytes*/, void** /*state*/) {
  Relay& relay = *static_cast<Relay*>(self);
  if (std::exchange(relay.connection_, connection) != nullptr) return MHD_NO;
  const absl::StatusOr<ParsedRequest> request = relay.Parse(method, path);
  if (!request.ok()) return relay.Answer(request.status());
  return relay.Forward(*request, std::strcmp(version, MHD_HTTP_VERSION_1_0) != 0);
}

absl::string_view Relay::Header(const char* name) const {
  return absl::NullSafeStringView(
      LIBRARY(MHD_lookup_connection_value)(connection_, MHD_HEADER_KIND, name));
}

absl::StatusOr<ParsedRequest> Relay::Parse(const char* method, const char* path) const {
  ParsedRequest request = {.call = {method, path}};
  if (is_tls()) {
    void* session =
        LIBRARY(MHD_get_connection_info)(connection_, MHD_CONNECTION_INFO_GNUTLS_SESSION)
            ->tls_session;
    ASSIGN_OR_RETURN(request.certificate_subject,
                     VerifiedSubject(static_cast<gnutls_session_t>(session)));
  }
  if (const absl::string_view length = Header(MHD_HTTP_HEADER_CONTENT_LENGTH);
      (!length.empty() && length != "0") || !Header(MHD_HTTP_HEADER_TRANSFER_ENCODING).empty()) {
    return absl::InvalidArgumentError("a request has no body. Put its parameters in the URL");
  }
  request.bearer_token = api::BearerTokenOf(Header(MHD_HTTP_HEADER_AUTHORIZATION));
  // `go tool pprof` can send a token only as the password in its URL.
  if (request.bearer_token.empty() && request.call.path == api::kPprofPath) {
    request.bearer_token = api::BasicPasswordOf(Header(MHD_HTTP_HEADER_AUTHORIZATION));
  }
  const auto add_pair = [](void* query, MHD_ValueKind, const char* name, size_t name_size,
                           const char* value, size_t value_size) {
    static_cast<api::Query*>(query)->emplace_back(absl::string_view(name, name_size),
                                                  absl::string_view(value, value_size));
    return MHD_YES;
  };
  LIBRARY(MHD_get_connection_values_n)(connection_, MHD_GET_ARGUMENT_KIND, add_pair,
                                       &request.call.query);
  return request;
}

MHD_Result Relay::Forward(const ParsedRequest& request, bool can_stream) {
  const std::string message = Encode(request);
  if (!DecodeRequest(message))
    return Answer(absl::InvalidArgumentError("the request is too large"));
  send(channel_, message.data(), message.size(), MSG_NOSIGNAL);
  const std::optional<ResponseHead> head = DecodeHead(AwaitMessage());
  if (!head) return Answer(absl::InternalError("the daemon failed before it could answer"));
  // In HTTP/1.0 a stream that is cut short looks whole.
  if (!head->body_bytes && !can_stream)
    return Answer(absl::InvalidArgumentError("this route needs HTTP/1.1"));
  return Queue(
      head->status, head->headers,
      LIBRARY(MHD_create_response_from_callback)(head->body_bytes.value_or(MHD_SIZE_UNKNOWN),
                                                 kMaxMessageBytes, OnRoomForBody, this, nullptr));
}

// Empty once the channel is closed. Ends the job if the client goes meanwhile.
absl::string_view Relay::AwaitMessage() {
  alarm(0);  // the core may take as long as it likes
  // Over TCP, a client that has closed looks the same as one that has only finished sending. Only
  // a TLS client has anything to be stopped, and it has no cause to do the second.
  pollfd events[] = {{channel_, POLLIN}, {client_, static_cast<short>(is_tls() ? POLLRDHUP : 0)}};
  if (TEMP_FAILURE_RETRY(poll(events, std::size(events), -1)) < 0 || events[1].revents != 0)
    _exit(0);
  const ssize_t size = recv(channel_, message_, sizeof message_, 0);
  alarm(order_.deadlines.stalled_write_s);
  return {message_, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

ssize_t Relay::OnRoomForBody(void* self, uint64_t /*offset*/, char* buffer, size_t size) {
  Relay& relay = *static_cast<Relay*>(self);
  while (relay.unsent_.empty()) {
    const absl::string_view message = relay.AwaitMessage();
    if (message == EncodeEnd()) return MHD_CONTENT_READER_END_OF_STREAM;
    if (message.empty() || Part{message[0]} != Part::kBody)
      return MHD_CONTENT_READER_END_WITH_ERROR;
    relay.unsent_ = message.substr(1);
  }
  size = relay.unsent_.copy(buffer, size);
  relay.unsent_.remove_prefix(size);
  return static_cast<ssize_t>(size);
}

MHD_Result Relay::Answer(const absl::Status& failure) const {
  api::Response response = api::ToResponse(failure);
  return Queue(response.status, response.headers,
               LIBRARY(MHD_create_response_from_buffer)(response.body.size(), response.body.data(),
                                                        MHD_RESPMEM_MUST_COPY));
}

MHD_Result Relay::Queue(int status, const api::Headers& headers, MHD_Response* response) const {
  if (response == nullptr) return MHD_NO;
  const auto add = LIBRARY(MHD_add_response_header);
  for (const auto& [name, value] : headers) add(response, name.c_str(), value.c_str());
  if (LIBRARY(MHD_get_response_header)(response, MHD_HTTP_HEADER_CONTENT_TYPE) == nullptr) {
    add(response, MHD_HTTP_HEADER_CONTENT_TYPE, api::kTextType);
  }
  add(response, MHD_HTTP_HEADER_CONNECTION, "close");
  add(response, "X-Content-Type-Options", "nosniff");
  return LIBRARY(MHD_queue_response)(connection_, status, response);
}

}  // namespace

void ServeConnection(JobContext& job) {
  prctl(PR_SET_NAME, "wideprof-http");
  std::signal(SIGPIPE, SIG_IGN);
  // The library closes the client's socket.
  Relay relay(DecodeOrder(job.request()), job.files()[0].Release(), job.files()[1].get());
  if (HttpLibrary() == nullptr || !relay.Prepare()) return;
  job.Confine(DataBytesInUse() + kHeapBytes);
  relay.Run();
}

void TryCredentials(JobContext& job) {
  if (HttpLibrary() == nullptr) return job.Reply(dlerror());
  job.Confine();
  job.Reply(ParseCredentials(DecodeOrder(job.request()).tls).message());
}

}  // namespace wideprof::http
