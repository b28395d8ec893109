// The spool's windows, and the cursors by which collectors follow them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/status.h"

namespace wideprof {

struct SpoolCursor {
  uint64_t epoch = 0;     // random, never 0, and new whenever the folder was lost
  uint64_t sequence = 0;  // from 1; never given twice in an epoch

  // "9f3c0a1b2c3d4e5f-42"
  std::string ToString() const;
  static absl::StatusOr<SpoolCursor> Parse(absl::string_view text);
  bool operator==(const SpoolCursor&) const = default;
};

struct SpoolWindow {
  SpoolCursor cursor;
  int64_t start_unix_ns = 0;
  int64_t duration_ns = 0;
  uint64_t bytes = 0;
  uint32_t thinning = 0;     // it holds one sample in 2^thinning
  uint32_t events_hash = 0;  // the same for windows with the same events
  int64_t stored_ms = 0;     // on the spool's own clock, which never steps
  bool operator==(const SpoolWindow&) const = default;
};

// Sequence numbers, both inclusive, whose windows were dropped or could not be written.
struct SpoolGap {
  uint64_t first = 0;
  uint64_t last = 0;
  bool operator==(const SpoolGap&) const = default;
};

struct SpoolListing {
  std::vector<SpoolWindow> windows;  // in order of sequence
  std::vector<SpoolGap> gaps;        // between the cursor that was given and `next`
  // The cursor was not given out by this spool, so the listing starts from the oldest window.
  bool is_foreign_epoch = false;
  SpoolCursor next;  // to list after
  bool has_more = false;
};

// What the spool holds at one moment.
struct SpoolIndex {
  uint64_t epoch = 0;
  uint64_t next_sequence = 1;
  std::vector<SpoolWindow> windows;  // in order of sequence

  // The default cursor lists from the oldest window, with no gap before it.
  SpoolListing ListAfter(const SpoolCursor& after, size_t max_windows) const;
  // Fails with kNotFound.
  absl::StatusOr<SpoolWindow> Find(const SpoolCursor& cursor) const;
  uint64_t bytes() const;
};

}  // namespace wideprof
