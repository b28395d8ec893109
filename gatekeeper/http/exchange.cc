#include "gatekeeper/http/exchange.h"

#include <sys/socket.h>
#include <unistd.h>

#include "gatekeeper/http/connection.h"

namespace wideprof::http {
namespace {

std::string HeadOf(const api::Response& response) {
  return Encode(ResponseHead{response.status, response.body.size(), response.headers});
}

std::string HeadOfStream(int status, const api::Headers& headers) {
  return Encode(ResponseHead{status, std::nullopt, headers});
}

bool SendWhenThereIsRoom(const Fd& channel, absl::string_view message) {
  return TEMP_FAILURE_RETRY(send(channel.get(), message.data(), message.size(), MSG_NOSIGNAL)) >= 0;
}

}  // namespace

Exchange& Exchange::operator=(Exchange&& other) noexcept {
  const auto replaced = std::exchange(connection_, std::move(other.connection_)).lock();
  if (replaced) replaced->Close();
  return *this;
}

Exchange::~Exchange() {
  if (const auto connection = connection_.lock()) connection->Close();
}

void Exchange::Respond(const api::Response& response) {
  if (const auto connection = connection_.lock()) connection->Send(HeadOf(response));
  Write(response.body);
  End();
}

void Exchange::Begin(int status, const api::Headers& headers) {
  if (const auto connection = connection_.lock()) connection->Send(HeadOfStream(status, headers));
}

void Exchange::Write(absl::string_view bytes) {
  const auto connection = connection_.lock();
  if (!connection) return;
  connection->CheckBacklog();
  EncodeBody(bytes, [&](std::string message) {
    connection->Send(std::move(message));
    return true;
  });
}

void Exchange::End() {
  if (const auto connection = connection_.lock()) {
    connection->Send(EncodeEnd());
    connection->Close();
  }
}

void Exchange::OnVanished(std::function<void()> callback) {
  if (const auto connection = connection_.lock()) connection->OnVanished(std::move(callback));
}

Fd Exchange::Detach() {
  const auto connection = connection_.lock();
  return connection ? connection->Detach() : Fd();
}

bool ResponseWriter::Respond(const api::Response& response) {
  return SendWhenThereIsRoom(channel_, HeadOf(response)) && Write(response.body) && End();
}

bool ResponseWriter::Begin(int status, const api::Headers& headers) {
  return SendWhenThereIsRoom(channel_, HeadOfStream(status, headers));
}

bool ResponseWriter::Write(absl::string_view bytes) {
  return EncodeBody(
      bytes, [this](const std::string& message) { return SendWhenThereIsRoom(channel_, message); });
}

bool ResponseWriter::End() { return SendWhenThereIsRoom(channel_, EncodeEnd()); }

}  // namespace wideprof::http
