#include "userspace/symbolize/naming_job.h"

#include <sys/mman.h>

#include <algorithm>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/clock.h"
#include "userspace/base/parallel.h"
#include "userspace/symbol_index/symbol_index.h"
#include "userspace/symbolize/demangle.h"
#include "userspace/symbolize/inspection.h"
#include "userspace/symbolize/wire.h"

// A reply is a sender's number, the first frame's, and then for each frame its count of locations
// and those. A frame with none has its distance from its function's start + 1, or 0. A text is its
// number among those of that sender; the next unused number is followed by the text itself.
namespace wideprof {
namespace {

constexpr int64_t kTimeLimitNs = 120 * kSecondNs;
constexpr uint64_t kMaxHeapBytes = uint64_t{2} << 30;
constexpr size_t kFramesPerShare = 2048;
constexpr size_t kReplyBytes = 64 << 10;
constexpr size_t kMaxSenders = 16;
constexpr size_t kMaxLocations = 128;

struct Request {
  uint64_t index_bytes = 0;
  Freshness freshness;
  std::vector<uint64_t> offsets;
  std::vector<std::string> functions;  // for a kernel: those that the offsets count from
  void Fields(auto visit) { visit(index_bytes, freshness, offsets, functions); }
};

std::optional<SymbolIndex> ConfineAndOpen(JobContext& job, uint64_t bytes) {
  job.Confine(kMaxHeapBytes);
  const void* data = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, job.files()[0].get(), 0);
  if (data == MAP_FAILED) return std::nullopt;
  return SymbolIndex::Open({static_cast<const char*>(data), bytes});
}

// 0 where it is unknown, as when several static functions have the name.
std::vector<uint64_t> AddressesOf(const Request& request, const SymbolIndex& index) {
  std::vector<uint64_t> addresses(request.offsets.size());
  constexpr uint64_t kAmbiguous = 1;
  absl::flat_hash_map<absl::string_view, uint64_t> starts;
  for (const std::string& function : request.functions) starts[function] = 0;
  for (const index_format::Function& alias : index.aliases()) {
    if (const auto found = starts.find(index.Text(alias.name)); found != starts.end()) {
      found->second = found->second == 0 || found->second == alias.start ? alias.start : kAmbiguous;
    }
  }
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (request.functions.empty()) {
      addresses[i] = index.AddressOfOffset(request.offsets[i]).value_or(0);
    } else if (const uint64_t start = starts[request.functions[i]]; start > kAmbiguous) {
      addresses[i] = start + request.offsets[i];
    }
  }
  return addresses;
}

class Sender {
 public:
  explicit Sender(const SymbolIndex& index) : index_(index) {}

  void AppendFrame(uint64_t address, std::string& reply) {
    std::optional<uint64_t> start;
    locations_.clear();
    if (address != 0) start = index_.Find(address, locations_);
    AppendUnsigned(reply, locations_.size());
    if (locations_.empty()) AppendUnsigned(reply, start ? address - *start + 1 : 0);
    for (const auto& [function, file, line] : locations_) {
      if (AppendNumber(function, reply)) AppendText(reply, Demangle(index_.Text(function)));
      if (AppendNumber(file, reply)) AppendText(reply, index_.Text(file).substr(0, PATH_MAX));
      AppendUnsigned(reply, line);
    }
  }

 private:
  // Returns whether the text is new.
  bool AppendNumber(uint32_t name, std::string& reply) {
    const auto [entry, is_new] = sent_.try_emplace(name, sent_.size());
    AppendUnsigned(reply, entry->second);
    return is_new;
  }

  const SymbolIndex& index_;
  absl::flat_hash_map<uint32_t, uint32_t> sent_;
  std::vector<SymbolIndex::Location> locations_;
};

void RunNaming(JobContext& job) {
  const auto request = wire::Decode<Request>(job.request());
  for (const std::string& path : request.freshness.paths) {
    const uint64_t signature = SignatureOf(path);
    if (signature != 0 && !std::ranges::binary_search(request.freshness.seen, signature)) return;
  }
  const std::optional<SymbolIndex> index = ConfineAndOpen(job, request.index_bytes);
  if (!index) return;
  const std::vector<uint64_t> addresses = AddressesOf(request, *index);
  std::vector<Sender> senders(std::min(UsableCpus(), kMaxSenders), Sender(*index));
  std::mutex socket_lock;
  const auto send_share = [&](size_t share, size_t sender) {
    const size_t end = std::min(addresses.size(), (share + 1) * kFramesPerShare);
    for (size_t next = share * kFramesPerShare; next < end;) {
      std::string reply;
      AppendUnsigned(reply, sender);
      AppendUnsigned(reply, next);
      for (; next < end && reply.size() < kReplyBytes; ++next) {
        senders[sender].AppendFrame(addresses[next], reply);
      }
      const std::lock_guard lock(socket_lock);
      job.Reply(reply);
    }
  };
  ParallelFor((addresses.size() + kFramesPerShare - 1) / kFramesPerShare, send_share,
              senders.size());
}

void RunListing(JobContext& job) {
  const auto index = ConfineAndOpen(job, wire::Decode<uint64_t>(job.request()));
  if (!index) return;
  for (const uint32_t file : index->source_files()) job.Reply(index->Text(file));
}

const SharedText& ReadText(ByteReader& reply, std::vector<SharedText>& texts) {
  const uint64_t number = reply.ReadUnsigned();
  return number < texts.size() ? texts[number]
                               : texts.emplace_back(std::string(
                                     reply.ReadText().substr(0, 2 * kMaxFunctionNameBytes)));
}

void ReadFrame(ByteReader& reply, std::vector<SharedText>& texts, bool is_kernel, Frame& frame) {
  const size_t count = std::min<uint64_t>(reply.ReadUnsigned(), kMaxLocations);
  if (count == 0) {
    const uint64_t distance = reply.ReadUnsigned();
    if (distance != 0 && frame.locations.empty()) {
      frame.function_offset = frame.offset - (distance - 1);
    }
    return;
  }
  // Of a function's aliases, the kernel's own choice stays.
  SharedText kernel_name = is_kernel ? frame.locations.back().function : SharedText();
  frame.function_offset.reset();
  frame.locations.resize(count);
  for (SourceLocation& location : frame.locations) {
    location.function = ReadText(reply, texts);
    location.file = ReadText(reply, texts);
    location.line = reply.ReadUnsigned();
  }
  if (is_kernel) frame.locations.back().function = std::move(kernel_name);
}

}  // namespace

absl::StatusOr<bool> NameFrames(JobRunner& runner, OpenIndex index, const Freshness& freshness,
                                bool is_kernel, absl::Span<Frame* const> frames) {
  Request request = {index.bytes, freshness};
  for (const Frame* frame : frames) {
    request.offsets.push_back(frame->offset);
    if (is_kernel) request.functions.push_back(frame->locations.back().function.str());
  }
  ASSIGN_OR_RETURN(Job job, runner.Run(RunNaming, wire::Encode(request), {index.fd}, kTimeLimitNs,
                                       JobKind::kThreads));
  std::vector<SharedText> texts[kMaxSenders];
  bool has_answered = false;
  job.Wait([&](absl::string_view bytes) {
    has_answered = true;
    ByteReader reply(bytes);
    std::vector<SharedText>& known = texts[reply.ReadUnsigned() % kMaxSenders];
    for (uint64_t next = reply.ReadUnsigned(); next < frames.size() && !reply.empty(); ++next) {
      ReadFrame(reply, known, is_kernel, *frames[next]);
    }
  });
  return has_answered;
}

absl::StatusOr<std::vector<std::string>> ListSourceFiles(JobRunner& runner, OpenIndex index) {
  ASSIGN_OR_RETURN(Job job,
                   runner.Run(RunListing, wire::Encode(index.bytes), {index.fd}, kTimeLimitNs));
  std::vector<std::string> files;
  job.Wait([&](absl::string_view file) { files.emplace_back(file); });
  return files;
}

}  // namespace wideprof
