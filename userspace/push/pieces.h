// Cuts a profile into requests that a receiver takes with its default limits.
#pragma once

#include <cstdint>

#include "userspace/client/client.h"
#include "userspace/profile/profile.h"
#include "userspace/push/receiver.h"

namespace wideprof::push {

// Pyroscope's limits. OTLP receivers take at least as many bytes.
inline constexpr size_t kMaxPieceSamples = 16'000;
inline constexpr size_t kMaxPieceBytes = 4'000'000;  // before compression

class Pieces {
 public:
  // `receiver` must outlive this.
  Pieces(const Receiver& receiver, Profile profile);

  bool done() const { return sent_ == profile_.samples.size(); }
  // Both count the samples that were taken.
  uint64_t samples_left() const { return CountOf(profile_.samples.size() - sent_); }
  uint64_t samples_in_request() const { return CountOf(size_); }
  // About what it holds in memory.
  size_t bytes() const { return bytes_; }

  // For the next of the samples, while not done.
  client::WebRequest MakeRequest();
  // Moves on past the request's samples.
  void Advance();
  // The request was too large. Returns false if it can't be smaller.
  bool Shrink();

 private:
  uint64_t CountOf(size_t next_samples) const;
  std::string Encode(absl::Span<const Sample> samples);

  const Receiver& receiver_;
  Profile profile_;
  size_t bytes_ = 0;
  size_t sent_ = 0;
  size_t size_ = 0;
  size_t max_size_ = kMaxPieceSamples;
  int64_t start_unix_ns_ = 0;
  int64_t end_unix_ns_ = 0;
  int64_t earliest_start_unix_ns_ = 0;
};

}  // namespace wideprof::push
