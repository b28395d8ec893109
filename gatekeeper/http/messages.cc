#include "gatekeeper/http/messages.h"

#include <vector>

#include "userspace/base/job_pool.h"
#include "userspace/base/text.h"

namespace wideprof::http {
namespace {

constexpr size_t kMaxFields = 256;
constexpr size_t kMaxHeaderBytes = 4096;

// A message is a fixed head and then fields, each its length and its bytes.
std::string Field(absl::string_view bytes) {
  return JobMessage(static_cast<uint32_t>(bytes.size()), bytes);
}

// Empty if the message is malformed.
std::vector<std::string> TakeFields(absl::string_view message) {
  std::vector<std::string> fields;
  while (!message.empty()) {
    const std::optional<uint32_t> size = TakeJobMessageHead<uint32_t>(message);
    if (!size || *size > message.size() || fields.size() == kMaxFields) return {};
    fields.emplace_back(message.substr(0, *size));
    message.remove_prefix(*size);
  }
  return fields;
}

api::Query PairsFrom(size_t first, std::vector<std::string>& fields) {
  api::Query pairs;
  for (size_t at = first; at + 1 < fields.size(); at += 2) {
    pairs.emplace_back(std::move(fields[at]), std::move(fields[at + 1]));
  }
  return pairs;
}

struct [[gnu::packed]] FixedHead {
  Part part;
  int status;
  bool is_stream;
  uint64_t body_bytes;
};

}  // namespace

std::string Encode(const ConnectionOrder& order) {
  return JobMessage(order.deadlines, Field(order.tls.certificate) + Field(order.tls.key) +
                                         Field(order.tls.client_ca));
}

ConnectionOrder DecodeOrder(absl::string_view message) {
  const Deadlines deadlines = TakeJobMessageHead<Deadlines>(message).value();
  const std::vector<std::string> fields = TakeFields(message);
  return {deadlines, {fields.at(0), fields.at(1), fields.at(2)}};
}

std::string Encode(const ParsedRequest& request) {
  std::string message = Field(request.call.method) + Field(request.call.path) +
                        Field(request.bearer_token) + Field(request.certificate_subject);
  for (const auto& [name, value] : request.call.query) message += Field(name) + Field(value);
  return message;
}

std::optional<ParsedRequest> DecodeRequest(absl::string_view message) {
  if (message.size() > kMaxMessageBytes) return std::nullopt;
  std::vector<std::string> fields = TakeFields(message);
  if (fields.size() < 4 || fields.size() % 2 != 0) return std::nullopt;
  return ParsedRequest{{fields[0], fields[1], PairsFrom(4, fields)}, fields[2], fields[3]};
}

std::string Encode(const ResponseHead& head) {
  std::string message = JobMessage(
      FixedHead{Part::kHead, head.status, !head.body_bytes, head.body_bytes.value_or(0)});
  size_t fields = 0;
  for (const auto& [name, value] : head.headers) {
    const std::string pair = Field(name) + Field(Shorten(Printable(value), kMaxHeaderBytes));
    // The HTTP library builds the headers in what the request has left of its memory.
    fields += 2;
    if (message.size() + pair.size() > kMaxMessageBytes / 2 || fields > kMaxFields) break;
    message += pair;
  }
  return message;
}

std::optional<ResponseHead> DecodeHead(absl::string_view message) {
  const std::optional<FixedHead> fixed = TakeJobMessageHead<FixedHead>(message);
  if (!fixed || fixed->part != Part::kHead) return std::nullopt;
  std::vector<std::string> fields = TakeFields(message);
  ResponseHead head = {.status = fixed->status, .headers = PairsFrom(0, fields)};
  if (!fixed->is_stream) head.body_bytes = uint64_t{fixed->body_bytes};
  return head;
}

bool EncodeBody(absl::string_view bytes, absl::FunctionRef<bool(std::string)> send) {
  for (size_t at = 0; at < bytes.size(); at += kMaxMessageBytes - 1) {
    if (!send(JobMessage(Part::kBody, bytes.substr(at, kMaxMessageBytes - 1)))) return false;
  }
  return true;
}

}  // namespace wideprof::http
