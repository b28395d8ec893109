#include "userspace/fleet/collect/hosts.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "gatekeeper/api/protocol.h"
#include "userspace/base/clock.h"

namespace wideprof::fleet {
namespace {

constexpr int64_t kHourNs = 3600 * kSecondNs;
constexpr int64_t kRememberedNs = 72 * kHourNs;  // longer than a spool keeps its windows by default
constexpr int64_t kMinSkewS = 30;                // less could be the time that the request took
constexpr int64_t kMaxUnixS = int64_t{1} << 32;
constexpr size_t kMaxGaps = 8;
constexpr size_t kMaxPushersOfOneName = 8;
constexpr char kNameLabel[] = "host";

std::string PusherKey(absl::string_view name, absl::string_view host_id) {
  return absl::StrCat(name, " ", host_id);
}

std::string NameOf(const client::InventoryHost& host) {
  if (const auto label = host.labels.find(kNameLabel); label != host.labels.end())
    return label->second;
  return std::string(absl::StripSuffix(absl::StripPrefix(host.url, "https://"),
                                       absl::StrCat(":", api::kDefaultPort)));
}

bool MustYieldId(const HostRecord& owner, const HostRecord& claimant, int64_t now_unix_ns) {
  if (owner.pushes()) return owner.last_contact_unix_ns < now_unix_ns - kHourNs;
  // A host that has moved can be listed at its old address too, for a while.
  const bool is_failing = owner.pull_failures + owner.profile_failures > 0;
  return !owner.is_listed || (is_failing && !claimant.pushes());
}

}  // namespace

bool IsHostId(absl::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string HostRecord::key() const { return pushes() ? PusherKey(name, host_id) : url; }

void HostRecord::NoteClock(int64_t host_unix_s, int64_t now_unix_ns) {
  const int64_t skew_s = std::clamp<int64_t>(host_unix_s, 0, kMaxUnixS) - now_unix_ns / kSecondNs;
  // The same correction for window after window, or they would overlap.
  if (std::abs(skew_s - clock_skew_s) <= kMinSkewS / 10) return;
  clock_skew_s = std::abs(skew_s) > kMinSkewS ? skew_s : 0;
}

void HostRecord::NoteGap(const SpoolGap& gap) {
  missed_windows += gap.last - gap.first + 1;
  if (!gaps.empty() && gaps.back().last + 1 == gap.first) {
    gaps.back().last = gap.last;
    return;
  }
  if (gaps.size() == kMaxGaps) gaps.erase(gaps.begin());
  gaps.push_back(gap);
}

Delivery HostRecord::DeliveryOf(std::string dump_key) const {
  return {.key = std::move(dump_key),
          .host = name,
          .host_id = host_id,
          .labels = labels,
          .clock_skew_ns = clock_skew_s * kSecondNs};
}

Delivery HostRecord::DeliveryOf(const SpoolCursor& window, int64_t start_unix_ms) const {
  return DeliveryOf(absl::StrCat(host_id, "/", window.ToString(), "/", start_unix_ms));
}

void HostTable::Add(const HostPointer& host) {
  by_key_[host->key()] = host;
  if (!host->host_id.empty()) by_id_.emplace(host->host_id, host);
}

// By value, since the caller's may be the table's own.
void HostTable::Remove(HostPointer host) {  // NOLINT(performance-unnecessary-value-param)
  by_key_.erase(host->key());
  const auto [first, last] = by_id_.equal_range(host->host_id);
  const auto own = std::find_if(first, last, [&](const auto& each) { return each.second == host; });
  if (own != last) by_id_.erase(own);
}

void HostTable::Restore(const std::vector<HostRecord>& saved) {
  for (const HostRecord& host : saved) Add(std::make_shared<HostRecord>(host));
}

void HostTable::SetInventory(const std::vector<client::InventoryHost>& inventory) {
  for (const auto& [key, host] : by_key_) host->is_listed = false;
  labels_by_name_.clear();
  for (const client::InventoryHost& listed : inventory) {
    HostPointer& host = by_key_[listed.url];
    if (host == nullptr) host = std::make_shared<HostRecord>(HostRecord{.url = listed.url});
    host->name = NameOf(listed);
    host->labels = listed.labels;
    host->labels.erase(kNameLabel);
    host->is_listed = true;
    labels_by_name_.emplace(host->name, host->labels);
  }
}

void HostTable::ForgetOld(int64_t now_unix_ns) {
  for (auto next = by_key_.begin(); next != by_key_.end();) {
    const HostPointer& host = (next++)->second;
    if (!host->is_listed && host->last_contact_unix_ns < now_unix_ns - kRememberedNs) Remove(host);
  }
}

absl::Status HostTable::ClaimId(const HostPointer& host, const std::string& host_id,
                                int64_t now_unix_ns) {
  if (host->host_id == host_id) return absl::OkStatus();
  std::vector<HostPointer> former_owners;
  for (auto [next, last] = by_id_.equal_range(host_id); next != last; ++next) {
    const HostRecord& owner = *next->second;
    if (owner.name == host->name && owner.pushes() != host->pushes()) continue;
    if (!MustYieldId(owner, *host, now_unix_ns)) {
      return absl::PermissionDeniedError(absl::StrCat(
          "its host ID is that of ", host->pushes() ? "another host" : owner.name,
          ". If they are one host, list it once, under the name that it pushes with. If it is a "
          "clone, empty its state folder"));
    }
    former_owners.push_back(next->second);
  }
  for (const HostPointer& owner : former_owners) {
    Remove(owner);
    host->cursor = std::exchange(owner->cursor, {});
    owner->host_id.clear();
    if (owner->is_listed) Add(owner);
  }
  Remove(host);
  host->host_id = host_id;
  Add(host);
  return absl::OkStatus();
}

std::vector<HostPointer> HostTable::PushersNamed(const std::string& name) const {
  std::vector<HostPointer> pushers;
  const std::string prefix = PusherKey(name, "");
  for (auto next = by_key_.lower_bound(prefix);
       next != by_key_.end() && absl::StartsWith(next->first, prefix); ++next) {
    if (next->second->name == name) pushers.push_back(next->second);
  }
  return pushers;
}

absl::StatusOr<HostPointer> HostTable::FindPusher(const std::string& name,
                                                  const std::string& host_id, int64_t now_unix_ns) {
  HostPointer host = Find(PusherKey(name, host_id));
  if (host == nullptr) {
    const std::vector<HostPointer> namesakes = PushersNamed(name);
    host = std::make_shared<HostRecord>(HostRecord{.name = name});
    RETURN_IF_ERROR(ClaimId(host, host_id, now_unix_ns));
    if (namesakes.size() >= kMaxPushersOfOneName)
      Remove(*std::ranges::min_element(namesakes, {}, &HostRecord::last_contact_unix_ns));
  }
  const auto listed = labels_by_name_.find(name);
  host->labels = listed == labels_by_name_.end() ? decltype(host->labels)() : listed->second;
  host->last_contact_unix_ns = now_unix_ns;
  return host;
}

bool HostTable::HasPushedSince(const std::string& name, int64_t unix_ns) const {
  return std::ranges::any_of(PushersNamed(name), [unix_ns](const HostPointer& host) {
    return host->last_contact_unix_ns >= unix_ns;
  });
}

HostPointer HostTable::Find(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : found->second;
}

}  // namespace wideprof::fleet
