#include "gatekeeper/push/push_job.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gatekeeper/api/push.h"
#include "gatekeeper/push/sender.h"
#include "gatekeeper/spool/binaries.h"
#include "gatekeeper/spool/packing.h"
#include "userspace/base/durable.h"
#include "userspace/elf/content_hash.h"

namespace wideprof {
namespace {

constexpr int64_t kNsPerDumpByte = kSecondNs / (64 << 10);

auto FieldsOf(auto& order, auto visit) {
  auto& config = order.config;
  return visit(config.url, config.ca_pem, config.certificate_pem, config.key_pem, config.token,
               config.sends_binaries, config.timeout_ns, order.host_id, order.spool_folder,
               order.binary_cache_folder, order.cursor_path, order.window);
}

client::WebRequest RequestTo(const PushConfig& config, absl::string_view path,
                             absl::string_view name) {
  return {.method = "POST",
          .url = absl::StrCat(absl::StripSuffix(config.url, "/"), path, name),
          .headers = {{"Content-Type", api::kBinaryType}},
          .credentials = {.token = config.token,
                          .ca_pem = config.ca_pem,
                          .certificate_pem = config.certificate_pem,
                          .key_pem = config.key_pem},
          .stall_limit_ns = config.timeout_ns};
}

// SendBinary gives only what a stored window refers to, whatever the collector names.
void PushBinaries(const PushOrder& order, absl::string_view wanted, JobContext& job) {
  size_t count = 0;
  for (const absl::string_view sha256 : absl::StrSplit(wanted, '\n')) {
    if (!IsContentHash(sha256) || ++count > api::kMaxWantedBinaries) return;
    const BinaryRequest binary = {order.spool_folder, order.binary_cache_folder,
                                  std::string(sha256), order.window.cursor};
    bool is_found = false;
    const SenderAnswer answer = SendUnprivileged(
        RequestTo(order.config, api::kPushBinaryPath, sha256), 0, [&](ByteSink sink) {
          const absl::Status status = SendBinary(binary, sink);
          is_found = !absl::IsNotFound(status);
          return status;
        });
    job.Reply(answer.succeeded ? JobMessage(PushNews::kBinarySent)
                               : JobMessage(PushNews::kBinaryFailed, answer.text));
    // The collector asks again with a later dump, which must not wait for many time-outs.
    if (is_found && !answer.succeeded && answer.refusal_status == 0) return;
  }
}

}  // namespace

std::string PushOrder::Serialize() const {
  return FieldsOf(*this, [](const auto&... fields) { return Pack(fields...); });
}

void RunPushJob(JobContext& job) {
  PushOrder order;
  if (!FieldsOf(order, [&](auto&... fields) { return Unpack(job.request(), fields...); })) return;
  const std::string cursor = order.window.cursor.ToString();
  client::WebRequest request = RequestTo(order.config, api::kPushDumpPath, cursor);
  request.query = {
      {api::kHostIdParameter, order.host_id},
      {api::kStartParameter, absl::StrCat(order.window.start_unix_ns / kMillisecondNs)},
      {api::kNowParameter, absl::StrCat(UnixNs() / kSecondNs)}};
  bool is_damaged = false;
  const SenderAnswer answer = SendUnprivileged(
      std::move(request),
      order.config.timeout_ns + static_cast<int64_t>(order.window.bytes) * kNsPerDumpByte,
      [&](ByteSink sink) {
        const absl::Status status = SendWindow(order.spool_folder, order.window, sink);
        is_damaged = absl::IsDataLoss(status);
        return status;
      });
  if (!answer.succeeded && !is_damaged && answer.refusal_status != api::kTooLargeStatus)
    return job.Reply(JobMessage(PushNews::kDumpFailed, answer.text));

  job.Reply(answer.succeeded ? JobMessage(PushNews::kDumpSent)
                             : JobMessage(PushNews::kDumpDropped, answer.text));
  if (answer.succeeded && order.config.sends_binaries) PushBinaries(order, answer.text, job);
  // A cursor that falls behind costs only a window sent twice, which the collector notices.
  ReplaceFile(order.cursor_path, absl::StrCat(cursor, " ", order.config.url, "\n")).IgnoreError();
}

SpoolCursor ReadPushCursor(const std::string& path, const std::string& url) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(ReadFirstLine(path), ' ');
  if (parts.second != url) return {};
  return SpoolCursor::Parse(parts.first).value_or(SpoolCursor());
}

}  // namespace wideprof
