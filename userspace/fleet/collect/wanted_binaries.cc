#include "userspace/fleet/collect/wanted_binaries.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxWanted = 20'000;
constexpr uint32_t kMaxWantedOfOneHost = 500;
constexpr size_t kMaxSources = 3;
constexpr uint32_t kTries = 4;
constexpr size_t kMaxRefusals = 1'000'000;

size_t HashOf(const BinarySource& source) { return absl::HashOf(source.sha256, source.host); }

}  // namespace

bool WantedBinaries::HasRefused(const BinarySource& source) const {
  return refusals_.contains(HashOf(source));
}

void WantedBinaries::NoteRefusal(const BinarySource& source) {
  if (refusals_.size() < kMaxRefusals) refusals_.insert(HashOf(source));
}

bool WantedBinaries::Reserve(const BinarySource& source) {
  if (size() >= kMaxWanted || HasRefused(source)) return false;
  uint32_t& count = count_by_host_[source.host];
  if (count >= kMaxWantedOfOneHost) return false;
  ++count;
  return true;
}

void WantedBinaries::Release(const BinarySource& source) {
  if (--count_by_host_[source.host] == 0) count_by_host_.erase(source.host);
}

void WantedBinaries::Offer(BinarySource source) {
  if (const auto known = wanted_.find(source.sha256); known != wanted_.end()) {
    auto& [sources, not_before_ns] = known->second;
    if (sources.size() >= kMaxSources ||
        std::ranges::count(sources, source.host, &BinarySource::host) != 0) {
      return;
    }
  }
  if (Reserve(source)) wanted_[source.sha256].sources.push_back(std::move(source));
}

std::optional<BinarySource> WantedBinaries::Take(int64_t now_ns) {
  for (auto& [sha256, wanted] : wanted_) {
    if (wanted.not_before_ns > now_ns || asks_.contains(sha256)) continue;
    const auto free = std::ranges::find_if(wanted.sources, [this](const BinarySource& source) {
      return !busy_hosts_.contains(source.host);
    });
    if (free == wanted.sources.end()) continue;
    std::rotate(wanted.sources.begin(), free, wanted.sources.end());
    wanted.not_before_ns = INT64_MAX;
    busy_hosts_.insert(wanted.sources.front().host);
    return wanted.sources.front();
  }
  return std::nullopt;
}

void WantedBinaries::Fail(const BinarySource& source, bool is_final, int64_t now_ns) {
  busy_hosts_.erase(source.host);
  auto& [sources, not_before_ns] = wanted_.at(source.sha256);
  sources.pop_front();
  if (is_final || source.failures + 1 >= kTries) {
    Release(source);
    NoteRefusal(source);
  } else {
    sources.push_back(source);
    ++sources.back().failures;
  }
  if (sources.empty()) {
    wanted_.erase(source.sha256);
  } else {
    not_before_ns = now_ns + sources.front().failures * config_.pull_interval_ns / 2;
  }
}

bool WantedBinaries::Ask(const BinarySource& source, int64_t now_ns) {
  // A host pushes its next window only when it is done with the last, or has given up on it.
  if (const auto asked = asks_.find(source.sha256); asked != asks_.end()) {
    Asked& ask = asked->second;
    return ask.source.host == source.host && ask.until_ns != INT64_MAX &&
           ++ask.source.failures < kTries;
  }
  const auto wanted = wanted_.find(source.sha256);
  if (wanted != wanted_.end() && wanted->second.not_before_ns == INT64_MAX) return false;
  if (!Reserve(source)) return false;
  asks_[source.sha256] = {source, now_ns + 4 * config_.timeout_ns};
  return true;
}

std::optional<uint64_t> WantedBinaries::BeginUpload(const std::string& sha256,
                                                    const std::string& name) {
  const auto asked = asks_.find(sha256);
  if (asked == asks_.end() || asked->second.source.host != name ||
      asked->second.until_ns == INT64_MAX) {
    return std::nullopt;
  }
  asked->second.until_ns = INT64_MAX;
  return asked->second.source.size;
}

void WantedBinaries::EndAsk(const std::string& sha256) {
  const auto asked = asks_.find(sha256);
  if (asked == asks_.end()) return;
  Release(asked->second.source);
  NoteRefusal(asked->second.source);
  asks_.erase(asked);
}

void WantedBinaries::Got(const std::string& sha256) {
  EndAsk(sha256);
  const auto wanted = wanted_.extract(sha256);
  if (wanted.empty()) return;
  const auto& [sources, not_before_ns] = wanted.mapped();
  if (not_before_ns == INT64_MAX) busy_hosts_.erase(sources.front().host);
  for (const BinarySource& source : sources) Release(source);
}

void WantedBinaries::Expire(int64_t now_ns) {
  if (now_ns >= refusals_until_ns_) {
    refusals_ = {};
    refusals_until_ns_ = now_ns + 6 * config_.max_backoff_ns;
  }
  std::vector<std::string> overdue;
  for (const auto& [sha256, asked] : asks_) {
    if (asked.until_ns < now_ns) overdue.push_back(sha256);
  }
  for (const std::string& sha256 : overdue) EndAsk(sha256);
}

std::vector<BinarySource> WantedBinaries::Sources() const {
  std::vector<BinarySource> all;
  for (const auto& [sha256, wanted] : wanted_)
    all.insert(all.end(), wanted.sources.begin(), wanted.sources.end());
  return all;
}

}  // namespace wideprof::fleet
