#include "gatekeeper/http/connection.h"

#include <sys/socket.h>

namespace wideprof::http {
namespace {

constexpr size_t kMaxBacklogBytes = 1 << 20;

}  // namespace

absl::Status Connection::Start(Callbacks callbacks) {
  callbacks_ = std::move(callbacks);
  // The job has nothing to say on its own socket, so that is readable only when it ends.
  ASSIGN_OR_RETURN(job_watch_, loop_.WatchReadable(job_.fd(), [this] { OnJobEnd(); }));
  ASSIGN_OR_RETURN(channel_watch_, loop_.WatchReadable(channel_.get(), [this] { ReadRequest(); }));
  return absl::OkStatus();
}

void Connection::ReadRequest() {
  channel_watch_ = {};
  char message[kMaxMessageBytes + 1];
  const ssize_t size = recv(channel_.get(), message, sizeof message, MSG_DONTWAIT);
  std::optional<ParsedRequest> request;
  if (size > 0) request = DecodeRequest({message, static_cast<size_t>(size)});
  if (!request) return CloseChannel();
  callbacks_.on_request(*std::move(request));
}

void Connection::Send(std::string message) {
  if (!channel_.valid() || is_closed_) return;
  backlog_bytes_ += message.size();
  backlog_.push_back(std::move(message));
  if (!waits_for_room_) Flush();
}

void Connection::Flush() {
  for (; !backlog_.empty(); backlog_.pop_front()) {
    const std::string& message = backlog_.front();
    if (send(channel_.get(), message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
      backlog_bytes_ -= message.size();
      continue;
    }
    if (errno != EAGAIN) return CutOff();
    if (std::exchange(waits_for_room_, true)) return;
    absl::StatusOr<EventLoop::Watch> watch =
        loop_.WatchWritable(channel_.get(), [this] { Flush(); });
    if (!watch.ok()) return CutOff();
    channel_watch_ = *std::move(watch);
    return;
  }
  waits_for_room_ = false;
  channel_watch_ = {};
  if (is_closed_) CloseChannel();
}

void Connection::CheckBacklog() {
  if (backlog_bytes_ > kMaxBacklogBytes && !is_closed_) CutOff();
}

void Connection::Close() {
  is_closed_ = true;
  on_vanished_ = nullptr;
  if (backlog_.empty()) CloseChannel();
}

Fd Connection::Detach() {
  Fd channel = backlog_.empty() ? std::move(channel_) : Fd();
  Close();
  return channel;
}

void Connection::OnVanished(std::function<void()> callback) {
  if (!is_closed_) on_vanished_ = std::move(callback);
}

void Connection::CloseChannel() {
  channel_watch_ = {};
  channel_.Reset();
  backlog_.clear();
  backlog_bytes_ = 0;
}

void Connection::CutOff() {
  CloseChannel();
  vanished_timer_ =
      loop_.At(0, [this] { ReportVanished(); });  // not from within the handler's call
}

void Connection::ReportVanished() {
  if (const auto callback = std::exchange(on_vanished_, nullptr)) callback();
}

void Connection::OnJobEnd() {
  CloseChannel();
  ReportVanished();
  std::exchange(callbacks_.on_job_end, nullptr)();
}

}  // namespace wideprof::http
