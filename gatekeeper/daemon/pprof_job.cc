#include "gatekeeper/daemon/pprof_job.h"

#include <sys/resource.h>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "exporters/dump/reader.h"
#include "exporters/pprof/writer.h"
#include "gatekeeper/daemon/identity.h"
#include "gatekeeper/policy/access.h"
#include "userspace/symbolize/symbolizer.h"

namespace wideprof {
namespace {

// Most of it is address space that the reader reserves and never touches.
constexpr uint64_t kMaxHeapBytes = 1 << 30;
constexpr int kNiceness = 10;

// Whose files may be read for names.
enum class Files : uint8_t { kNone, kCallers, kAll };

enum Field { kFiles = 1, kRaw, kNotice, kUid, kGid, kGroup, kCacheFolder, kDump };

struct Order {
  Files files = Files::kNone;
  bool raw = false;
  std::vector<std::string> notices;
  Identity caller;
  std::string binary_cache_folder;
  absl::string_view dump;
};

Order ParseOrder(absl::string_view bytes) {
  Order order;
  for (protozero::pbf_reader field(bytes.data(), bytes.size()); field.next();) {
    if (field.tag() == kFiles) order.files = static_cast<Files>(field.get_uint32());
    if (field.tag() == kRaw) order.raw = field.get_bool();
    if (field.tag() == kNotice) order.notices.push_back(field.get_string());
    if (field.tag() == kUid) order.caller.uid = field.get_uint32();
    if (field.tag() == kGid) order.caller.gid = field.get_uint32();
    if (field.tag() == kGroup) order.caller.groups.push_back(field.get_uint32());
    if (field.tag() == kCacheFolder) order.binary_cache_folder = field.get_string();
    if (field.tag() == kDump) {
      const protozero::data_view view = field.get_view();
      order.dump = {view.data(), view.size()};
    }
  }
  return order;
}

// Returns the runner of the jobs that read the files, or null if none may be read.
absl::StatusOr<std::unique_ptr<JobRunner>> GiveUpPrivileges(const Order& order, JobContext& job) {
  if (order.files == Files::kNone) {
    job.Confine(kMaxHeapBytes);
    return nullptr;
  }
  const rlimit heap = {kMaxHeapBytes, kMaxHeapBytes};
  if (setrlimit(RLIMIT_DATA, &heap) != 0 ||
      (order.files == Files::kCallers && !ReadFilesAs(order.caller))) {
    return ErrnoError("can't take on the caller's rights");
  }
  return JobRunner::Start();
}

}  // namespace

std::string MakePprofRequest(const DaemonConfig& config, const Caller& caller,
                             const std::string& binary_cache_folder, const GatheredDump& dump) {
  std::string request;
  protozero::pbf_writer fields(request);
  Files files = Files::kNone;
  if (dump.raw) {
    fields.add_bool(kRaw, true);
  } else if (Authorize(config, caller, Action::kFetchBinary, {}).ok()) {
    files = Files::kAll;
    fields.add_string(kCacheFolder, binary_cache_folder);
  } else if (caller.remote) {
    fields.add_string(kNotice, "names from files need the right \"binaries\", or ask with raw=1");
  } else if (caller.pid_namespace != 0) {
    fields.add_string(kNotice, "a container gets no names from the host's files: ask with raw=1");
  } else {
    files = Files::kCallers;
    fields.add_uint32(kUid, caller.uid);
    fields.add_uint32(kGid, caller.gid);
    for (const uint32_t group : caller.groups) fields.add_uint32(kGroup, group);
  }
  fields.add_uint32(kFiles, static_cast<uint32_t>(files));
  if (dump.ended_early) {
    fields.add_string(kNotice,
                      "ended early, at the limit of size: wideprof record has no such limit");
  }
  fields.add_bytes(kDump, dump.bytes);
  return request;
}

absl::Status AnswerPprofRequest(JobContext& job, ByteSink sink) {
  const Order order = ParseOrder(job.request());
  setpriority(PRIO_PROCESS, 0, kNiceness);
  ASSIGN_OR_RETURN(const std::unique_ptr<JobRunner> runner, GiveUpPrivileges(order, job));
  ASSIGN_OR_RETURN(Dump dump, ParseDump(order.dump, "the recording"));
  RETURN_IF_ERROR(sink(""));
  Profile& profile = dump.profile;
  std::vector<std::string>& notices = profile.totals.notices;
  notices.insert(notices.end(), order.notices.begin(), order.notices.end());
  if (runner) {
    const SymbolSources sources = {.binary_cache_folder = order.binary_cache_folder};
    if (const auto named = Symbolize(sources, *runner, profile); !named.ok()) {
      notices.emplace_back(named.status().message());
    }
  }
  return sink(WritePprof(profile, {.raw = order.raw}));
}

}  // namespace wideprof
