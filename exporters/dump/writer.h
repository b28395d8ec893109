// Writes a dump as a stream, in memory that does not grow with the number of samples.
// docs/dump-format.md describes the bytes.
//
//   DumpWriter writer(header);
//   const BinaryId libc = writer.AddBinary(...);
//   const FrameId frame = writer.AddFrame({.binary = libc, .offset = 0x1234});
//   writer.AddSample({.thread = writer.AddThread(...), ...}, {frame});
//   RETURN_IF_ERROR(WriteAll(fd, writer.TakeLastChunk(totals)));
#pragma once

#include <memory>
#include <string>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

class DumpWriter {
 public:
  explicit DumpWriter(const ProfileHeader& header);
  ~DumpWriter();

  // Each returns the next id of its table, from 0. None looks for duplicates.
  BinaryId AddBinary(const Binary& binary);
  FrameId AddFrame(const Frame& frame) { return AddFrame(frame.binary, frame); }
  FrameId AddFrame(BinaryId binary, const Frame& frame);  // in place of the frame's own
  ThreadId AddThread(const Thread& thread);

  // Replaces a binary's description, whose hash may be known only after its first samples.
  void UpdateBinary(BinaryId id, const Binary& binary);

  // `frames` is outermost first, and stands in for `sample.stack`.
  void AddSample(const Sample& sample, absl::Span<const FrameId> frames);
  void AddGauge(const Gauge& gauge);

  // About how many bytes wait for the next chunk, before compression.
  size_t pending_bytes() const;

  // Returns the bytes that follow those returned before: all that was added since, as one chunk.
  // The first call's bytes begin with the file's signature and header.
  std::string TakeChunk(const Totals& totals);
  // The same, and marks the dump as whole.
  std::string TakeLastChunk(const Totals& totals);

  // Forgets all frames and threads, whose ids start from 0 again; binaries stay. This bounds the
  // tables of a long recording. Call it only right after TakeChunk.
  void ResetTables();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace wideprof
