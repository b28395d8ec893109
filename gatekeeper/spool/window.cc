#include "gatekeeper/spool/window.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace wideprof {
namespace {

uint64_t SequenceOf(const SpoolWindow& window) { return window.cursor.sequence; }

}  // namespace

std::string SpoolCursor::ToString() const {
  return absl::StrCat(absl::Hex(epoch, absl::kZeroPad16), "-", sequence);
}

absl::StatusOr<SpoolCursor> SpoolCursor::Parse(absl::string_view text) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, '-');
  SpoolCursor cursor;
  if (absl::SimpleHexAtoi(parts.first, &cursor.epoch) &&
      absl::SimpleAtoi(parts.second, &cursor.sequence) && cursor.ToString() == text) {
    return cursor;
  }
  return absl::InvalidArgumentError("that is not a cursor. Give one from the list of dumps");
}

SpoolListing SpoolIndex::ListAfter(const SpoolCursor& after, size_t max_windows) const {
  // A sequence number that is yet to come is from a folder that was put back from a backup.
  const bool is_ours = after.epoch == epoch && after.sequence < next_sequence;
  SpoolListing listing = {.is_foreign_epoch = !is_ours && after != SpoolCursor()};
  const uint64_t oldest = windows.empty() ? next_sequence : SequenceOf(windows.front());
  // One who followed the former epoch has missed whatever this one has already dropped.
  uint64_t last = is_ours ? after.sequence : listing.is_foreign_epoch ? 0 : oldest - 1;
  const auto skip_to = [&](uint64_t sequence) {
    if (sequence > last + 1) listing.gaps.push_back({last + 1, sequence - 1});
    last = sequence - 1;
  };
  auto window = std::ranges::upper_bound(windows, last, {}, SequenceOf);
  for (; window != windows.end() && listing.windows.size() < max_windows; ++window, ++last) {
    skip_to(SequenceOf(*window));
    listing.windows.push_back(*window);
  }
  listing.has_more = window != windows.end();
  if (!listing.has_more) skip_to(next_sequence);
  listing.next = {epoch, last};
  return listing;
}

absl::StatusOr<SpoolWindow> SpoolIndex::Find(const SpoolCursor& cursor) const {
  const auto window = std::ranges::lower_bound(windows, cursor.sequence, {}, SequenceOf);
  if (window != windows.end() && window->cursor == cursor) return *window;
  return absl::NotFoundError(
      absl::StrCat("the spool has no dump ", cursor.ToString(), ". List the dumps again"));
}

uint64_t SpoolIndex::bytes() const {
  uint64_t sum = 0;
  for (const SpoolWindow& window : windows) sum += window.bytes;
  return sum;
}

}  // namespace wideprof
