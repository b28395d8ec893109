#include "userspace/client/client.h"

#include <curl/curl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "userspace/base/shared_library.h"

#define CURL_(function) WIDEPROF_FUNCTION_IN(CurlLibrary(), function)

namespace wideprof::client {
namespace {

constexpr long kConnectLimitMs = 10'000;
constexpr char kHttpStatusPayload[] = "wideprof/http-status";
constexpr char kRetryAfterPayload[] = "wideprof/retry-after";
constexpr char kBodyPayload[] = "wideprof/body";
constexpr size_t kMaxHeaders = 200;
constexpr size_t kMaxRefusalBytes = 4096;

void* CurlLibrary() {
  static void* const library = dlopen("libcurl.so.4", RTLD_LAZY);
  return library;
}

std::string Escape(absl::string_view text) {
  char* escaped = CURL_(curl_easy_escape)(nullptr, text.empty() ? "" : text.data(),
                                          static_cast<int>(text.size()));
  std::string copy(absl::NullSafeStringView(escaped));
  CURL_(curl_free)(escaped);
  return copy;
}

const char* HintFor(CURLcode result) {
  if (result == CURLE_PEER_FAILED_VERIFICATION) return ". Check --ca or ca, and the host's name";
  return result == CURLE_SSL_CONNECT_ERROR
             ? ". It has too many connections, or that is not its TLS port"
             : "";
}

std::string WithQuery(std::string url, const api::Query& query) {
  const char* separator = absl::StrContains(url, '?') ? "&" : "?";
  for (const auto& [name, value] : query) {
    absl::StrAppend(&url, std::exchange(separator, "&"), Escape(name), "=", Escape(value));
  }
  return url;
}

std::string UrlOf(const Endpoint& endpoint, const api::Call& call) {
  std::string url = endpoint.url.empty() ? "http://localhost" : endpoint.url;
  for (const absl::string_view part : absl::StrSplit(call.path, '/', absl::SkipEmpty()))
    absl::StrAppend(&url, "/", Escape(part));
  return WithQuery(std::move(url), call.query);
}

// Its scheme, host and port, for messages: the rest may hold a password.
std::string OriginOf(absl::string_view url) {
  const size_t host = url.find("://") + 3;
  const absl::string_view authority = url.substr(host, url.find_first_of("/?#", host) - host);
  return absl::StrCat(url.substr(0, host), authority.substr(authority.rfind('@') + 1));
}

absl::Status Refusal(int http_status, const api::Headers& headers, absl::string_view body) {
  absl::Status status = api::ToStatus(http_status, body);
  status.SetPayload(kHttpStatusPayload, absl::Cord(absl::StrCat(http_status)));
  status.SetPayload(kBodyPayload, absl::Cord(body.substr(0, kMaxRefusalBytes)));
  for (const auto& [name, value] : headers) {
    if (absl::EqualsIgnoreCase(name, "Retry-After"))
      status.SetPayload(kRetryAfterPayload, absl::Cord(value));
  }
  return status;
}

// Runs one transfer on a loop of its own.
absl::StatusOr<std::string> Await(auto start) {
  ASSIGN_OR_RETURN(const auto loop, EventLoop::Create());
  ASSIGN_OR_RETURN(const auto client, Client::Create(*loop));
  std::optional<absl::StatusOr<std::string>> answer;
  const Receiver receiver = WholeBody(16 << 20, [&](auto body) { answer = std::move(body); });
  ASSIGN_OR_RETURN(const auto transfer, start(*client, receiver));
  while (!answer) loop->RunOnce(INT64_MAX);
  return *std::move(answer);
}

}  // namespace

int HttpStatusOf(const absl::Status& failure) {
  const auto text = std::string(failure.GetPayload(kHttpStatusPayload).value_or(absl::Cord()));
  int status = 0;
  return absl::SimpleAtoi(text, &status) ? status : 0;
}

std::string RetryAfterOf(const absl::Status& failure) {
  return std::string(failure.GetPayload(kRetryAfterPayload).value_or(absl::Cord()));
}

std::string BodyOf(const absl::Status& failure) {
  return std::string(failure.GetPayload(kBodyPayload).value_or(absl::Cord()));
}

Receiver WholeBody(size_t max_bytes, std::function<void(absl::StatusOr<std::string>)> on_end) {
  const auto body = std::make_shared<std::string>();
  const auto gather = [body, max_bytes](absl::string_view bytes) {
    if (body->size() + bytes.size() > max_bytes)
      return absl::OutOfRangeError("the answer is too large");
    body->append(bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  return {nullptr, gather, [body, on_end = std::move(on_end)](const absl::Status& status) {
            status.ok() ? on_end(std::move(*body)) : on_end(status);
          }};
}

Client::Transfer::Transfer(Client& client, Endpoint endpoint, Receiver receiver)
    : client_(client),
      id_(++client.next_id_),
      endpoint_(std::move(endpoint)),
      receiver_(std::move(receiver)),
      curl_(CURL_(curl_easy_init)()) {
  client_.transfers_[id_] = this;
}

Client::Transfer::~Transfer() {
  client_.transfers_.erase(id_);
  CURL_(curl_multi_remove_handle)(client_.multi_, curl_);
  CURL_(curl_easy_cleanup)(curl_);
  CURL_(curl_slist_free_all)(static_cast<curl_slist*>(request_headers_));
}

void Client::Transfer::Aim(const std::string& method, const std::string& url,
                           int64_t time_limit_ns) {
  const auto set = [this, setopt = CURL_(curl_easy_setopt)](CURLoption option, auto value) {
    setopt(curl_, option, value);
  };
  const auto set_text = [&](CURLoption option, const std::string& text) {
    if (!text.empty()) set(option, text.c_str());
  };
  static_assert(sizeof error_ >= CURL_ERROR_SIZE);
  set(CURLOPT_ERRORBUFFER, error_);
  set(CURLOPT_PRIVATE, this);
  set_text(CURLOPT_URL, url);
  set_text(CURLOPT_CUSTOMREQUEST, method);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FRESH_CONNECT, 1L);
  set(CURLOPT_FORBID_REUSE, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_CONNECTTIMEOUT_MS, kConnectLimitMs);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(time_limit_ns / kMillisecondNs));

  set(CURLOPT_HEADERDATA, this);
  set(
      CURLOPT_HEADERFUNCTION, +[](char* data, size_t, size_t size, Transfer* self) -> size_t {
        const absl::string_view line = absl::StripAsciiWhitespace({data, size});
        const size_t colon = line.find(':');
        if (line.empty()) self->has_headers_ = true;
        if (colon != line.npos)
          self->headers_.emplace_back(line.substr(0, colon),
                                      absl::StripAsciiWhitespace(line.substr(colon + 1)));
        return self->headers_.size() <= kMaxHeaders ? size : 0;
      });
  set(CURLOPT_WRITEDATA, this);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* data, size_t, size_t size, Transfer* self) {
        self->bytes_.append(data, size);
        return size;
      });

  if (endpoint_.url.empty()) {
    set_text(CURLOPT_UNIX_SOCKET_PATH, endpoint_.socket_path);
    set(CURLOPT_SOCKOPTDATA, this);
    set(
        CURLOPT_SOCKOPTFUNCTION, +[](Transfer* self, curl_socket_t socket, curlsocktype) {
          self->socket_ = socket;
          return CURL_SOCKOPT_OK;
        });
    // Once connected, and before a byte is sent.
    set(CURLOPT_PREREQDATA, this);
    set(
        CURLOPT_PREREQFUNCTION, +[](Transfer* self, char*, char*, int, int) {
          self->server_check_ = CheckLocalServer(self->endpoint_, self->socket_);
          return self->server_check_.ok() ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
        });
    return;
  }
  const Credentials& credentials = endpoint_.credentials;
  set(CURLOPT_PROTOCOLS_STR, "https");
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_BUFFERSIZE, 128L << 10);
  set_text(CURLOPT_CAINFO, credentials.ca);
  const auto set_pem = [&](CURLoption option, const std::string& pem) {
    curl_blob blob = {const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  };
  set_pem(CURLOPT_CAINFO_BLOB, credentials.ca_pem);
  set_pem(CURLOPT_SSLCERT_BLOB, credentials.certificate_pem);
  set_pem(CURLOPT_SSLKEY_BLOB, credentials.key_pem);
  // That authority, and no other.
  if (!credentials.ca_pem.empty()) set(CURLOPT_CAINFO, nullptr);
  if (!credentials.ca.empty() || !credentials.ca_pem.empty()) set(CURLOPT_CAPATH, nullptr);
  set_text(CURLOPT_SSLCERT, credentials.certificate);
  set_text(CURLOPT_SSLKEY, credentials.key);
  set_text(CURLOPT_XOAUTH2_BEARER, credentials.token);
  if (!credentials.token.empty()) set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
}

void Client::Transfer::Load(WebRequest request) {
  const auto set = CURL_(curl_easy_setopt);
  const auto append = CURL_(curl_slist_append);
  set(curl_, CURLOPT_PROTOCOLS_STR, "http,https");
  // Or libcurl would wait for an interim answer before a large body.
  curl_slist* list = append(nullptr, "Expect:");
  for (const auto& [name, value] : request.headers)
    list = append(list, absl::StrCat(name, value.empty() ? ";" : ": ", value).c_str());
  request_headers_ = list;
  set(curl_, CURLOPT_HTTPHEADER, list);
  set(curl_, CURLOPT_LOW_SPEED_LIMIT, 1024L);
  set(curl_, CURLOPT_LOW_SPEED_TIME,
      static_cast<long>((request.stall_limit_ns + kSecondNs - 1) / kSecondNs));
  if (request.body_fd >= 0) {
    request_body_fd_ = request.body_fd;
    set(curl_, CURLOPT_UPLOAD, 1L);
    set(curl_, CURLOPT_READDATA, &request_body_fd_);
    set(
        curl_, CURLOPT_READFUNCTION, +[](char* data, size_t, size_t size, int* fd) -> size_t {
          const ssize_t got = TEMP_FAILURE_RETRY(read(*fd, data, size));
          return got < 0 ? CURL_READFUNC_ABORT : got;
        });
  }
  request_body_ = std::move(request.body);
  if (request_body_.empty()) return;
  set(curl_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_body_.size()));
  set(curl_, CURLOPT_POSTFIELDS, request_body_.data());
}

absl::Status Client::Transfer::DeliverBody(int http_status) {
  if (http_status / 100 != 2) {
    return bytes_.size() > kMaxRefusalBytes ? Refusal(http_status, headers_, bytes_)
                                            : absl::OkStatus();
  }
  if (!std::exchange(has_begun_, true) && receiver_.on_begin)
    RETURN_IF_ERROR(receiver_.on_begin(headers_));
  return bytes_.empty() ? absl::OkStatus() : receiver_.on_bytes(std::exchange(bytes_, {}));
}

// 0 unless it failed to connect to a local socket.
int Client::Transfer::ConnectError() const {
  if (!endpoint_.url.empty() || result_ != CURLE_COULDNT_CONNECT) return 0;
  long error = 0;
  CURL_(curl_easy_getinfo)(curl_, CURLINFO_OS_ERRNO, &error);
  // libcurl takes EAGAIN for a connection in progress, and then finds none and no error.
  return error == 0 ? EAGAIN : static_cast<int>(error);
}

// TCP tries again by itself, but a Unix socket does not.
bool Client::Transfer::RetryIfQueueIsFull() {
  if (ConnectError() != EAGAIN || MonotonicNs() - start_ns_ > kConnectLimitMs * kMillisecondNs)
    return false;
  result_.reset();
  CURL_(curl_multi_remove_handle)(client_.multi_, curl_);
  retry_ = client_.loop_.At(MonotonicNs() + 5 * kMillisecondNs,
                            [this] { CURL_(curl_multi_add_handle)(client_.multi_, curl_); });
  return true;
}

absl::Status Client::Transfer::Outcome(int http_status) const {
  RETURN_IF_ERROR(server_check_);
  if (const int error = ConnectError(); error == ENOENT || error == ECONNREFUSED) {
    return absl::FailedPreconditionError(absl::StrCat("no daemon listens on ", endpoint_.name()));
  } else if (error != 0) {
    return ErrnoError(absl::StrCat("can't reach the daemon at ", endpoint_.name()), error);
  }
  if (has_headers_) RETURN_IF_ERROR(Refusal(http_status, headers_, bytes_));
  const auto result = static_cast<CURLcode>(*result_);
  if (result == CURLE_OK) return absl::OkStatus();
  if (has_begun_ && result != CURLE_OPERATION_TIMEDOUT) {
    return absl::UnavailableError(
        absl::StrCat("the answer from ", endpoint_.name(), " was cut short"));
  }
  return absl::UnavailableError(absl::StrCat(
      "no answer from ", endpoint_.name(), ": ",
      error_[0] != '\0' ? error_ : CURL_(curl_easy_strerror)(result), HintFor(result)));
}

void Client::Transfer::Deliver() {
  // With hundreds of transfers, most have had nothing since the last turn.
  if (!result_ && bytes_.empty() && (has_begun_ || !has_headers_)) return;
  if (RetryIfQueueIsFull()) return;
  long http_status = 0;
  if (has_headers_) CURL_(curl_easy_getinfo)(curl_, CURLINFO_RESPONSE_CODE, &http_status);
  absl::Status status =
      has_headers_ ? DeliverBody(static_cast<int>(http_status)) : absl::OkStatus();
  if (status.ok() && !result_) return;
  if (status.ok()) status = Outcome(static_cast<int>(http_status));
  client_.transfers_.erase(id_);
  CURL_(curl_multi_remove_handle)(client_.multi_, curl_);
  std::exchange(receiver_.on_end, nullptr)(std::move(status));
}

absl::StatusOr<std::unique_ptr<Client>> Client::Create(EventLoop& loop) {
  if (CurlLibrary() == nullptr) {
    return absl::UnavailableError("asking a daemon needs libcurl.so.4. Install libcurl4");
  }
  std::unique_ptr<Client> client(new Client(loop));
  CURL_(curl_global_init)(CURL_GLOBAL_DEFAULT);
  client->multi_ = CURL_(curl_multi_init)();
  const auto set = CURL_(curl_multi_setopt);
  set(client->multi_, CURLMOPT_SOCKETFUNCTION, OnSocketWish);
  set(client->multi_, CURLMOPT_SOCKETDATA, client.get());
  set(client->multi_, CURLMOPT_TIMERFUNCTION, OnTimerWish);
  set(client->multi_, CURLMOPT_TIMERDATA, client.get());
  client->sockets_.Reset(epoll_create1(EPOLL_CLOEXEC));
  ASSIGN_OR_RETURN(client->watch_,
                   loop.WatchReadable(client->sockets_.get(),
                                      [self = client.get()] { self->OnSocketsReady(); }));
  return client;
}

Client::~Client() { CURL_(curl_multi_cleanup)(multi_); }

absl::StatusOr<std::unique_ptr<Client::Transfer>> Client::Start(const Endpoint& endpoint,
                                                                const api::Call& call,
                                                                Receiver receiver,
                                                                int64_t time_limit_ns) {
  std::unique_ptr<Transfer> transfer(new Transfer(*this, endpoint, std::move(receiver)));
  transfer->Aim(call.method, UrlOf(endpoint, call), time_limit_ns);
  return Add(std::move(transfer));
}

absl::StatusOr<std::unique_ptr<Client::Transfer>> Client::Start(WebRequest request,
                                                                Receiver receiver,
                                                                int64_t time_limit_ns) {
  if (!absl::StartsWithIgnoreCase(request.url, "http://") &&
      !absl::StartsWithIgnoreCase(request.url, "https://")) {
    return absl::InvalidArgumentError("a URL begins with http:// or https://");
  }
  for (const auto& [name, value] : request.headers) {
    if (std::ranges::any_of(name + value, absl::ascii_iscntrl))
      return absl::InvalidArgumentError("a header can't hold a line break or a control character");
  }
  Endpoint server = {.url = OriginOf(request.url), .credentials = std::move(request.credentials)};
  std::unique_ptr<Transfer> transfer(new Transfer(*this, std::move(server), std::move(receiver)));
  transfer->Aim(request.method, WithQuery(request.url, request.query), time_limit_ns);
  transfer->Load(std::move(request));
  return Add(std::move(transfer));
}

absl::StatusOr<std::unique_ptr<Client::Transfer>> Client::Add(std::unique_ptr<Transfer> transfer) {
  if (const CURLMcode code = CURL_(curl_multi_add_handle)(multi_, transfer->curl_);
      code != CURLM_OK) {
    return absl::InternalError(
        absl::StrCat("can't start a request: ", CURL_(curl_multi_strerror)(code)));
  }
  return transfer;
}

int Client::OnSocketWish(void* /*curl*/, int socket, int wish, void* self, void* /*unused*/) {
  const int sockets = static_cast<Client*>(self)->sockets_.get();
  epoll_ctl(sockets, EPOLL_CTL_DEL, socket, nullptr);
  epoll_event event = {.events = ((wish & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) |
                                 ((wish & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
                       .data = {.fd = socket}};
  return event.events == 0 ? 0 : epoll_ctl(sockets, EPOLL_CTL_ADD, socket, &event);
}

int Client::OnTimerWish(void* /*multi*/, long ms, void* self) {
  auto* client = static_cast<Client*>(self);
  client->timer_ = ms < 0 ? EventLoop::Watch()
                          : client->loop_.At(
                                MonotonicNs() + ms * kMillisecondNs,
                                [client] { client->Act(CURL_SOCKET_TIMEOUT); });
  return 0;
}

void Client::OnSocketsReady() {
  if (epoll_event event{}; epoll_wait(sockets_.get(), &event, 1, 0) == 1) Act(event.data.fd);
}

void Client::Act(int socket) {
  int count = 0;
  CURL_(curl_multi_socket_action)(multi_, socket, 0, &count);
  while (const CURLMsg* done = CURL_(curl_multi_info_read)(multi_, &count)) {
    Transfer* transfer = nullptr;
    CURL_(curl_easy_getinfo)(done->easy_handle, CURLINFO_PRIVATE, &transfer);
    transfer->result_ = done->data.result;
  }
  // A receiver may start and destroy transfers, so no iterator is kept across its call.
  for (auto next = transfers_.begin(); next != transfers_.end();) {
    const auto [id, transfer] = *next;
    transfer->Deliver();
    next = transfers_.upper_bound(id);
  }
}

absl::StatusOr<std::string> Fetch(const Endpoint& endpoint, const api::Call& call,
                                  int64_t time_limit_ns) {
  return Await([&](Client& client, const Receiver& receiver) {
    return client.Start(endpoint, call, receiver, time_limit_ns);
  });
}

absl::StatusOr<std::string> Fetch(WebRequest request, int64_t time_limit_ns) {
  return Await([&](Client& client, const Receiver& receiver) {
    return client.Start(std::move(request), receiver, time_limit_ns);
  });
}

}  // namespace wideprof::client
