// Sends profiles to an OTLP/HTTP or Pyroscope receiver from an event loop, in order, one request at
// a time. It tries again while the receiver is away, in bounded memory, and counts what it loses.
//
//   ASSIGN_OR_RETURN(auto pusher, Pusher::Create(loop, receiver, {}));
//   pusher->Add(std::move(profile));
//   ...run the loop, until pusher->idle() if need be, and read pusher->counts()
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "userspace/base/clock.h"
#include "userspace/client/client.h"
#include "userspace/push/pieces.h"

namespace wideprof::push {

struct PushOptions {
  // Past this, the oldest profiles that wait are dropped. The newest always stays.
  size_t max_queue_bytes = 64 << 20;
  int64_t request_limit_ns = 30 * kSecondNs;
  // Waits double from the first to the longest. Retry-After can lengthen one.
  int64_t first_wait_ns = 250 * kMillisecondNs;
  int64_t longest_wait_ns = 30 * kSecondNs;
  // What is left of a profile is dropped when one request has failed for so long.
  int64_t retry_limit_ns = INT64_MAX;
  // Told of each retry, and of what a receiver rejects or warns of, in one line. May be empty.
  std::function<void(absl::string_view)> on_notice;
};

// Every sample that was added is sent, dropped or waiting.
struct PushCounts {
  uint64_t requests = 0;  // that were accepted
  uint64_t retries = 0;
  uint64_t samples_sent = 0;
  uint64_t samples_dropped = 0;    // for want of room, or refused, or given up on
  uint64_t profiles_dropped = 0;   // in whole or in part
  uint64_t profiles_rejected = 0;  // as OTLP counts them, within accepted requests
  absl::Status last_failure;       // of those that dropped samples
};

class Pusher {
 public:
  static absl::StatusOr<std::unique_ptr<Pusher>> Create(EventLoop& loop, Receiver receiver,
                                                        PushOptions options);

  // Its frames should have their names.
  void Add(Profile profile);

  bool idle() const { return queue_.empty(); }
  size_t queued_bytes() const { return queued_bytes_; }
  const PushCounts& counts() const { return counts_; }

 private:
  Pusher(EventLoop& loop, Receiver receiver, PushOptions options)
      : loop_(loop), receiver_(std::move(receiver)), options_(std::move(options)) {}

  void SendAt(int64_t time_ns);
  void Send();
  void OnAccepted(absl::string_view body);
  void OnFailed(const absl::Status& failure);
  void Drop(std::list<Pieces>::iterator profile, const absl::Status& why);
  void Remove(std::list<Pieces>::iterator profile);
  void Notice(absl::string_view text) const;

  EventLoop& loop_;
  const Receiver receiver_;
  const PushOptions options_;
  std::unique_ptr<client::Client> client_;
  std::list<Pieces> queue_;  // the first is being sent
  size_t queued_bytes_ = 0;
  PushCounts counts_;
  EventLoop::Watch timer_;
  std::unique_ptr<client::Client::Transfer> transfer_;
  // Of the request that is being sent.
  std::optional<int64_t> first_try_ns_;
  int64_t wait_ns_ = 0;
};

}  // namespace wideprof::push
