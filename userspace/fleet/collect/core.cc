#include "userspace/fleet/collect/core.h"

#include "userspace/base/text.h"

namespace wideprof::fleet {

Receipt Core::Store(const Delivery& delivery, const Body& dump, Inspection inspection) const {
  Receipt receipt = {std::move(inspection), false, dump.bytes().size()};
  if (absl::IsOutOfRange(receipt.inspection.damage)) return receipt;
  receipt.is_new = intake.raw().Accept(delivery, dump.bytes());
  if (receipt.is_new.value_or(false)) on_stored(delivery, receipt.inspection);
  return receipt;
}

void Core::Note(Road road, HostRecord& host, const Receipt& receipt, const std::string& cursor) {
  if (absl::IsOutOfRange(receipt.inspection.damage)) return;
  NoteStore(receipt.is_new.status());
  if (!receipt.is_new.ok()) return;
  if (*receipt.is_new) {
    ++host.dumps;
    ++counts.dumps[static_cast<int>(road)];
    counts.dump_bytes += receipt.bytes;
  } else {
    ++counts.duplicates;
  }
  if (host.pushes()) return;
  for (const BinarySource& binary : receipt.inspection.unknown_binaries)
    wanted.Offer({binary.sha256, binary.size, host.key(), cursor});
}

void Core::NoteGap(HostRecord& host, const SpoolGap& gap) {
  if (gap.first > gap.last) return;
  host.NoteGap(gap);
  counts.missed_windows += gap.last - gap.first + 1;
}

void Core::NoteHealth(HostRecord& host, std::string& error, const absl::Status& status) const {
  const std::string before = std::exchange(error, Shorten(Printable(status.message()), 400));
  if (before.empty() != error.empty())
    log(absl::StrCat(host.name, ": ", error.empty() ? "it answers again" : error));
}

void Core::NoteStore(const absl::Status& status) {
  counts.store_failures += status.ok() ? 0 : 1;
  if (std::exchange(store_health, status).ok() == status.ok()) return;
  log(status.ok() ? "the store takes dumps again"
                  : absl::StrCat(status.message(), ". Dumps wait in their spools meanwhile"));
}

void Core::List(const HostPointer& host, const api::DumpListRequest& request,
                std::function<void(absl::StatusOr<Listing>)> on_end) {
  const auto read = [this,
                     host](const absl::StatusOr<BodyPointer>& body) -> absl::StatusOr<Listing> {
    RETURN_IF_ERROR(body.status());
    ASSIGN_OR_RETURN(Listing listing, ParseListing((*body)->bytes()));
    host->last_contact_unix_ns = UnixNs();
    host->NoteClock(listing.now_unix_s, UnixNs());
    const absl::Status claim = hosts.ClaimId(host, listing.host_id, UnixNs());
    if (!claim.ok()) return absl::AlreadyExistsError(claim.message());
    return listing;
  };
  requests.Get(*host, request, kMaxListingBytes,
               [read, on_end = std::move(on_end)](const auto& body) { on_end(read(body)); });
}

}  // namespace wideprof::fleet
