#include "userspace/fleet/raw/raw_dumps.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "userspace/base/clock.h"
#include "userspace/base/durable.h"
#include "userspace/base/text.h"
#include "userspace/elf/content_hash.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kIdDigits = 32;

std::string ToJson(const Delivery& delivery) {
  nlohmann::json labels = nlohmann::json::object();
  for (const auto& [key, value] : delivery.labels) labels[ValidUtf8(key)] = ValidUtf8(value);
  const nlohmann::json json = {
      {"key", ValidUtf8(delivery.key)},
      {"host", ValidUtf8(delivery.host)},
      {"host_id", ValidUtf8(delivery.host_id)},
      {"labels", labels},
      {"weight", delivery.weight},
      {"campaign", ValidUtf8(delivery.campaign)},
      {"received_unix_ns", delivery.received_unix_ns != 0 ? delivery.received_unix_ns : UnixNs()},
      {"clock_skew_ns", delivery.clock_skew_ns},
      {"has_spare_counters", delivery.has_spare_counters},
  };
  return json.dump() + "\n";
}

std::vector<std::string> IdsIn(const std::string& folder, absl::string_view extension) {
  std::vector<std::string> ids;
  for (const std::string& name : ListFolder(folder)) {
    absl::string_view id = name;
    if (absl::ConsumeSuffix(&id, extension) && id.size() == kIdDigits) ids.emplace_back(id);
  }
  return ids;
}

// A file that is gone was moved by another process.
absl::Status Move(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return ErrnoError(absl::StrCat("can't move ", from, " to ", to));
}

void RemoveOld(const std::string& folder, absl::string_view prefix, int64_t before_unix_ns) {
  for (const std::string& name : ListFolder(folder)) {
    if (!absl::StartsWith(name, prefix)) continue;
    const std::string path = absl::StrCat(folder, "/", name);
    struct stat status;
    if (stat(path.c_str(), &status) == 0 && ToNanoseconds(status.st_mtim) < before_unix_ns) {
      unlink(path.c_str());
    }
  }
}

}  // namespace

std::string DumpIdOf(absl::string_view key) { return HashBytes(key).substr(0, kIdDigits); }

absl::StatusOr<RawDumps> RawDumps::Open(const std::string& store) {
  RawDumps raw(store + "/raw");
  for (const char* folder : {"/pending", "/dumps", "/rejected"}) {
    RETURN_IF_ERROR(MakeFolders(raw.folder_ + folder));
  }
  return raw;
}

std::string RawDumps::PendingPath(absl::string_view id) const {
  return absl::StrCat(folder_, "/pending/", id, ".json");
}

std::string RawDumps::KeptFolder(absl::string_view id) const {
  return absl::StrCat(folder_, "/dumps/", id.substr(0, 2));
}

std::string RawDumps::KeptPath(absl::string_view id, absl::string_view extension) const {
  return absl::StrCat(KeptFolder(id), "/", id, extension);
}

std::string RawDumps::PathOf(absl::string_view id) const { return KeptPath(id, ".wprof"); }

bool RawDumps::IsPending(absl::string_view id) const { return PathExists(PendingPath(id)); }

// In the order in which the delivery moves, so that a move can't hide it.
bool RawDumps::HasId(absl::string_view id) const {
  return IsPending(id) || PathExists(KeptPath(id, ".json"));
}

bool RawDumps::Has(absl::string_view key) const { return HasId(DumpIdOf(key)); }

absl::StatusOr<bool> RawDumps::Accept(const Delivery& delivery, absl::string_view dump) const {
  if (delivery.key.empty()) return absl::InvalidArgumentError("a delivery needs a key");
  if (!std::isfinite(delivery.weight) || delivery.weight <= 0) {
    return absl::InvalidArgumentError("a delivery's weight must be a positive number");
  }
  const std::string id = DumpIdOf(delivery.key);
  if (HasId(id)) return false;
  RETURN_IF_ERROR(MakeFolders(KeptFolder(id)));
  // Bytes that are there already are a whole copy, from a rival or from before a crash.
  RETURN_IF_ERROR(CreateFile(PathOf(id), dump).status());
  return CreateFile(PendingPath(id), ToJson(delivery));
}

std::vector<std::string> RawDumps::Pending() const { return IdsIn(folder_ + "/pending", ".json"); }

absl::StatusOr<Delivery> RawDumps::DeliveryOf(absl::string_view id) const {
  absl::StatusOr<std::string> text = ReadFile(PendingPath(id));
  if (!text.ok() && !IsPending(id)) text = ReadFile(KeptPath(id, ".json"));
  RETURN_IF_ERROR(text.status());
  try {
    const nlohmann::json json = nlohmann::json::parse(*text);
    return Delivery{json.at("key"),
                    json.at("host"),
                    json.at("host_id"),
                    json.at("labels"),
                    json.at("weight"),
                    json.at("campaign"),
                    json.at("received_unix_ns"),
                    json.at("clock_skew_ns"),
                    json.at("has_spare_counters")};
  } catch (const nlohmann::json::exception& error) {
    return absl::DataLossError(
        absl::StrCat("the record of its delivery is corrupt: ", error.what()));
  }
}

absl::Status RawDumps::Settle(absl::string_view id) const {
  return Move(PendingPath(id), KeptPath(id, ".json"));
}

absl::Status RawDumps::Reject(absl::string_view id, absl::string_view reason) const {
  const std::string aside = absl::StrCat(folder_, "/rejected/", id);
  RETURN_IF_ERROR(ReplaceFile(aside + ".reason", Printable(reason) + "\n"));
  RETURN_IF_ERROR(Move(PathOf(id), aside + ".wprof"));
  return Move(PendingPath(id), aside + ".json");
}

std::vector<RejectedDump> RawDumps::Rejected() const {
  std::vector<RejectedDump> rejected;
  for (const std::string& id : IdsIn(folder_ + "/rejected", ".reason")) {
    rejected.push_back({id, ReadFirstLine(absl::StrCat(folder_, "/rejected/", id, ".reason"))});
  }
  return rejected;
}

void RawDumps::Remove(absl::string_view id) const {
  for (const std::string& path : {PendingPath(id), PathOf(id), KeptPath(id, ".json")}) {
    unlink(path.c_str());
  }
}

void RawDumps::Sweep(int64_t rejected_before_unix_ns) const {
  const int64_t yesterday = UnixNs() - 86'400 * kSecondNs;
  RemoveOld(folder_ + "/rejected", "", rejected_before_unix_ns);
  RemoveOld(folder_ + "/pending", kUnfinishedPrefix, yesterday);
  // One of the 256 folders, since listing them all would take seconds in a large store.
  RemoveOld(KeptFolder(UniqueName()), kUnfinishedPrefix, yesterday);
}

}  // namespace wideprof::fleet
