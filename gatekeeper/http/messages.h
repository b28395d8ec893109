// What passes between the daemon's core and a connection's job. They share a SOCK_SEQPACKET
// channel, so each message arrives whole. The job sends one request. It gets back a head, any
// number of pieces of the body, and an end; a channel that closes sooner is a response cut short.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "gatekeeper/api/requests.h"

namespace wideprof::http {

inline constexpr size_t kMaxMessageBytes = 32 << 10;

// The contents of PEM files.
struct TlsCredentials {
  std::string certificate;
  std::string key;
  std::string client_ca;  // empty: no client certificate is asked for
};

struct Deadlines {
  unsigned request_s = 5;         // from accept to the end of the request's headers
  unsigned stalled_write_s = 30;  // for the client to take one message's worth of the response
};

// What a job is started with.
struct ConnectionOrder {
  Deadlines deadlines;
  TlsCredentials tls;  // empty but at the remote door
};
std::string Encode(const ConnectionOrder& order);
ConnectionOrder DecodeOrder(absl::string_view message);

struct ParsedRequest {
  api::Call call;
  std::string bearer_token;
  std::string certificate_subject;
};
std::string Encode(const ParsedRequest& request);
// This is the only parser that the core runs on bytes which a client could have chosen.
std::optional<ParsedRequest> DecodeRequest(absl::string_view message);

// The first byte of a message of the response.
enum class Part : char { kHead = 'H', kBody = 'B', kEnd = 'E' };

struct ResponseHead {
  int status = 0;
  std::optional<uint64_t> body_bytes;  // nothing for a stream
  api::Headers headers;
};
// Makes the values safe for a header, and leaves out headers that don't fit.
std::string Encode(const ResponseHead& head);
std::optional<ResponseHead> DecodeHead(absl::string_view message);

// Cuts `bytes` into messages, and stops when `send` returns false.
bool EncodeBody(absl::string_view bytes, absl::FunctionRef<bool(std::string)> send);
inline std::string EncodeEnd() { return {static_cast<char>(Part::kEnd)}; }

}  // namespace wideprof::http
