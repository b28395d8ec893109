#include "userspace/fleet/collect/receiver.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "gatekeeper/api/push.h"
#include "userspace/base/text.h"
#include "userspace/config/credentials.h"
#include "userspace/elf/content_hash.h"

namespace wideprof::fleet {
namespace {

using NamesByToken = absl::flat_hash_map<std::string, std::string>;

absl::StatusOr<std::string> Authenticate(const NamesByToken& names, const HttpRequest& request) {
  if (!request.bearer_token.empty()) {
    const auto found = names.find(HashOfToken(request.bearer_token));
    if (found != names.end()) return found->second;
    return absl::UnauthenticatedError("the collector does not know this token");
  }
  if (!request.certificate_name.empty()) return Printable(request.certificate_name);
  return absl::UnauthenticatedError("show a token, or a certificate with a common name");
}

struct PushedDump {
  explicit PushedDump(uint64_t max_bytes) : body(max_bytes) {}

  HostPointer host;  // for the loop's thread alone
  SpoolCursor cursor;
  Delivery delivery;
  Body body;
  absl::Status too_large;
};

// On the loop's thread. Returns the binaries to ask for.
std::string NoteDump(Core& core, const PushedDump& dump, const Receipt& receipt) {
  HostRecord& host = *dump.host;
  core.Note(Road::kPush, host, receipt, "");
  if (!receipt.is_new.ok()) return "";
  const absl::Status& damage = receipt.inspection.damage;
  core.NoteHealth(host, host.pull_error, damage);
  const bool follows = dump.cursor.epoch == host.cursor.epoch;
  if (follows)
    core.NoteGap(host, {host.cursor.sequence + 1, dump.cursor.sequence - (damage.ok() ? 1 : 0)});
  if (!follows || dump.cursor.sequence > host.cursor.sequence) host.cursor = dump.cursor;
  std::string wanted;
  size_t count = 0;
  for (const BinarySource& binary : receipt.inspection.unknown_binaries) {
    if (count < api::kMaxWantedBinaries && !core.intake.HasBinary(binary.sha256) &&
        core.wanted.Ask({binary.sha256, binary.size, host.name}, MonotonicNs())) {
      absl::StrAppend(&wanted, binary.sha256, "\n");
      ++count;
    }
  }
  return wanted;
}

HttpResponse FinishDump(Core& core, const PushedDump& dump) {
  const Receipt receipt = core.Store(
      dump.delivery, dump.body,
      dump.too_large.ok() ? core.intake.Inspect(dump.body.bytes()) : Inspection{dump.too_large});
  HttpResponse response;
  const absl::Status noted =
      core.mailbox.Call([&] { response.body = NoteDump(core, dump, receipt); });
  if (!noted.ok()) return HttpResponse(noted);
  // The cause names the collector's files, which are no business of a host's.
  if (!receipt.is_new.ok())
    return HttpResponse(absl::UnavailableError("the store can't be written now"));
  if (const absl::Status& damage = receipt.inspection.damage; absl::IsOutOfRange(damage))
    return HttpResponse(
        {.status = api::kTooLargeStatus, .body = absl::StrCat(damage.message(), "\n")});
  return response;
}

absl::StatusOr<Upload> BeginDump(Core& core, const std::string& name, absl::string_view cursor,
                                 const HttpRequest& request) {
  const auto dump = std::make_shared<PushedDump>(core.config.max_dump_bytes);
  ASSIGN_OR_RETURN(dump->cursor, SpoolCursor::Parse(cursor));
  const std::string host_id(request.Parameter(api::kHostIdParameter));
  int64_t start_unix_ms = 0;
  int64_t now_unix_s = 0;
  if (!IsHostId(host_id) || dump->cursor.sequence == 0 ||
      !absl::SimpleAtoi(request.Parameter(api::kStartParameter), &start_unix_ms) ||
      !absl::SimpleAtoi(request.Parameter(api::kNowParameter), &now_unix_s)) {
    return absl::InvalidArgumentError("a dump comes with its host_id, start_ms and now");
  }
  absl::StatusOr<HostPointer> host;
  RETURN_IF_ERROR(core.mailbox.Call([&] {
    host = core.hosts.FindPusher(name, host_id, UnixNs());
    if (!host.ok()) return;
    (*host)->NoteClock(now_unix_s, UnixNs());
    dump->delivery = (*host)->DeliveryOf(dump->cursor, start_unix_ms);
  }));
  ASSIGN_OR_RETURN(dump->host, std::move(host));
  // One that is too large is read on, up to a point, so that its host hears why and drops it.
  const auto on_bytes = [dump, skipped = uint64_t{0}](absl::string_view piece) mutable {
    if (!dump->too_large.ok())
      return (skipped += piece.size()) < (1 << 30) ? absl::OkStatus() : dump->too_large;
    absl::Status status = dump->body.Append(piece);
    if (absl::IsOutOfRange(status)) std::swap(status, dump->too_large);
    return status;
  };
  return Upload{on_bytes, [&core, dump] { return FinishDump(core, *dump); }};
}

absl::StatusOr<Upload> BeginBinary(Core& core, const std::string& name, const std::string& sha256) {
  std::optional<uint64_t> size;
  RETURN_IF_ERROR(core.mailbox.Call([&] { size = core.wanted.BeginUpload(sha256, name); }));
  if (!size) return absl::NotFoundError("this host was not asked for that binary");
  // However the upload ends, others may then be asked.
  const std::shared_ptr<bool> is_kept(new bool(false), [&core, sha256](const bool* kept) {
    core.mailbox.Post([&core, sha256, is_kept = *kept] {
      is_kept ? core.wanted.Got(sha256) : core.wanted.EndAsk(sha256);
      ++(is_kept ? core.counts.binaries : core.counts.binary_failures);
    });
    delete kept;
  });
  ASSIGN_OR_RETURN(const auto binary, core.intake.BeginBinary(sha256, *size));
  return Upload{[binary](absl::string_view piece) { return binary->Append(piece); },
                [&core, binary, is_kept] {
                  const absl::Status status = core.intake.KeepBinary(*binary);
                  *is_kept = status.ok();
                  return status.ok() ? HttpResponse() : HttpResponse(status);
                }};
}

absl::StatusOr<Upload> Route(Core& core, const NamesByToken& names, const HttpRequest& request) {
  ASSIGN_OR_RETURN(const std::string name, Authenticate(names, request));
  absl::string_view rest = request.path;
  if (request.method == "POST" && absl::ConsumePrefix(&rest, api::kPushDumpPath))
    return BeginDump(core, name, rest, request);
  if (request.method == "POST" && absl::ConsumePrefix(&rest, api::kPushBinaryPath) &&
      IsContentHash(rest))
    return BeginBinary(core, name, std::string(rest));
  return absl::NotFoundError("this port takes only what daemons push");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> StartReceiver(Core& core) {
  const ReceiveConfig& config = core.config.receive;
  NamesByToken names;
  for (const PushingHost& host : config.hosts) names[host.token_sha256] = host.name;
  const auto screen = [&core, names = std::move(names)](const HttpRequest& request) {
    absl::StatusOr<Upload> upload = Route(core, names, request);
    if (!upload.ok())
      core.mailbox.Post([&core] { ++core.counts.failures[static_cast<int>(Road::kPush)]; });
    return upload;
  };
  return Listener::Start({.address = *config.listen,
                          .certificate_pem = config.certificate_pem,
                          .key_pem = config.key_pem,
                          .client_ca_pem = config.client_ca_pem,
                          .max_connections = 256,
                          .max_connections_per_address = 64,
                          .patience_ns = core.config.timeout_ns,
                          .screen = screen},
                         nullptr);
}

}  // namespace wideprof::fleet
