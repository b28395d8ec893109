#include "userspace/fleet/collect/body.h"

#include <atomic>

#include "absl/strings/str_cat.h"
#include "userspace/base/units.h"

namespace wideprof::fleet {
namespace {

constexpr uint64_t kBudgetBytes = 256 << 20;
// Whatever the others hold, so that a few hosts can't shut out the rest.
constexpr uint64_t kGrantedBytes = 256 << 10;

std::atomic<uint64_t> held_bytes;

}  // namespace

Body::~Body() { held_bytes -= bytes_.size(); }

absl::Status Body::Append(absl::string_view piece) {
  const uint64_t size = bytes_.size() + piece.size();
  if (size > max_bytes_)
    return absl::OutOfRangeError(absl::StrCat("it sent more than ", FormatBytes(max_bytes_)));
  if (size > kGrantedBytes && held_bytes + piece.size() > kBudgetBytes + max_bytes_)
    return absl::ResourceExhaustedError("the collector has no room for a large dump now");
  held_bytes += piece.size();
  bytes_.append(piece.data(), piece.size());
  return absl::OkStatus();
}

uint64_t Body::BytesHeld() { return held_bytes; }

}  // namespace wideprof::fleet
