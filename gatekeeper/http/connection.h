// The core's side of one connection: its job, the channel to it, and what has yet to go down it.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "gatekeeper/http/messages.h"
#include "userspace/base/event_loop.h"
#include "userspace/base/job.h"

namespace wideprof::http {

class Connection {
 public:
  struct Callbacks {
    std::function<void(ParsedRequest)> on_request;  // at most once
    std::function<void()> on_job_end;               // destroys the connection
  };

  Connection(EventLoop& loop, Job job, Fd channel)
      : loop_(loop), job_(std::move(job)), channel_(std::move(channel)) {}
  absl::Status Start(Callbacks callbacks);

  // The rest serves Exchange.
  void Send(std::string message);
  // Cuts the client off if it is too far behind.
  void CheckBacklog();
  // No more will be sent. The channel closes once the backlog is gone.
  void Close();
  Fd Detach();
  void OnVanished(std::function<void()> callback);

 private:
  void ReadRequest();
  void Flush();
  void OnJobEnd();
  void CloseChannel();
  void CutOff();
  void ReportVanished();

  EventLoop& loop_;
  Job job_;
  Fd channel_;
  Callbacks callbacks_;
  std::function<void()> on_vanished_;
  std::deque<std::string> backlog_;
  size_t backlog_bytes_ = 0;
  bool is_closed_ = false;
  bool waits_for_room_ = false;
  EventLoop::Watch job_watch_;
  EventLoop::Watch channel_watch_;
  EventLoop::Watch vanished_timer_;
};

}  // namespace wideprof::http
