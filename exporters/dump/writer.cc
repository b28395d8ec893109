#include "exporters/dump/writer.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "exporters/dump/format.h"
#include "exporters/dump/messages.h"

namespace wideprof {
namespace {

// A caller that takes chunks rarely still gets ones that readers accept.
constexpr size_t kSplitChunkBytes = dump::kMaxChunkBytes / 8;

// Packed varints, in a buffer that is kept from chunk to chunk.
class Column {
 public:
  void Add(uint64_t value) {
    if (buffer_.size() - size_ < protozero::max_varint_length) {
      buffer_.resize(buffer_.size() * 3 / 2 + 256);
    }
    size_ += protozero::add_varint_to_buffer(buffer_.data() + size_, value);
  }
  // Adds the step from `previous`, which then becomes `value`.
  void AddDelta(uint64_t value, uint64_t& previous) {
    Add(protozero::encode_zigzag64(static_cast<int64_t>(value - std::exchange(previous, value))));
  }
  size_t size() const { return size_; }
  protozero::data_view Take() { return {buffer_.data(), std::exchange(size_, 0)}; }

 private:
  std::vector<char> buffer_;
  size_t size_ = 0;
};

void TakeColumns(absl::Span<Column> columns, int field, protozero::pbf_writer& chunk) {
  protozero::pbf_writer message(chunk, field);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].size() != 0) message.add_bytes(i + 1, columns[i].Take());
  }
}

uint64_t& GrowTo(std::vector<uint64_t>& values, size_t index) {
  if (index >= values.size()) values.resize(index + 1);
  return values[index];
}

}  // namespace

struct DumpWriter::State {
  // What ResetTables forgets.
  struct Tables {
    absl::flat_hash_map<std::string, uint32_t> string_ids;
    TextNumbers shared_ids;
    std::vector<std::vector<FrameId>> last_stack_of_thread;
    std::vector<uint64_t> last_offset_in_binary;
    FrameId frame_count = 0;
    FrameId next_unseen_frame = 0;
  };

  // Adds a field to the coming chunk.
  template <typename T>
  void AddField(dump::ChunkField field, T value) {
    protozero::pbf_writer writer(fields[field - 1]);
    dump::Encode(writer, field, std::move(value));
  }
  uint32_t StringId(const std::string& text);
  uint32_t StringId(const SharedText& text) {
    return tables.shared_ids.Of(text, [&] { return StringId(text.str()); });
  }
  size_t PendingBytes() const;
  void SealChunk();
  void SealChunkIfLarge() {
    if (PendingBytes() > kSplitChunkBytes) SealChunk();
  }

  std::array<Column, dump::kSampleColumns> samples;
  std::vector<uint64_t> last_time_on_cpu;
  std::vector<uint64_t> last_weight_of_event;
  Tables tables;
  uint32_t samples_added = 0;
  uint32_t single_samples = 0;  // in this chunk, since the last that stands for several
  BinaryId binary_count = 0;
  std::array<Column, dump::kFrameColumns> frames;
  std::array<std::string, dump::kLast> fields;  // encoded, by number; all but the columns
  std::string output;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

uint32_t DumpWriter::State::StringId(const std::string& text) {
  if (text.empty()) return 0;
  const auto [entry, added] = tables.string_ids.try_emplace(text, tables.string_ids.size() + 1);
  if (added) AddField(dump::kStrings, text);
  return entry->second;
}

size_t DumpWriter::State::PendingBytes() const {
  size_t bytes = 0;
  for (const Column& column : samples) bytes += column.size();
  for (const Column& column : frames) bytes += column.size();
  for (const std::string& field : fields) bytes += field.size();
  return bytes;
}

void DumpWriter::State::SealChunk() {
  single_samples = 0;
  std::string content;
  content.reserve(PendingBytes() + 256);
  protozero::pbf_writer chunk(content);
  for (int field = dump::kHeader; field <= dump::kLast; ++field) {
    if (field == dump::kFrames) TakeColumns(absl::MakeSpan(frames), field, chunk);
    if (field == dump::kSamples) TakeColumns(absl::MakeSpan(samples), field, chunk);
    content += std::exchange(fields[field - 1], {});
  }
  const size_t room = ZSTD_compressBound(content.size());
  const auto packed = std::make_unique_for_overwrite<char[]>(room);
  const size_t size =
      ZSTD_compress2(zstd.get(), packed.get(), room, content.data(), content.size());
  if (ZSTD_isError(size)) throw std::bad_alloc();  // with enough room, nothing else can fail
  output.append(packed.get(), size);
}

DumpWriter::DumpWriter(const ProfileHeader& header) : state_(std::make_unique<State>()) {
  ZSTD_CCtx* zstd = state_->zstd.get();
  if (zstd == nullptr) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
  // Level 3, with tables that keep the context under 1 MB.
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 3);
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, 15);
  ZSTD_CCtx_setParameter(zstd, ZSTD_c_chainLog, 15);
  state_->output.assign(dump::kSignature.data(), dump::kSignature.size());
  state_->output.append(reinterpret_cast<const char*>(&dump::kFormatVersion),
                        sizeof dump::kFormatVersion);
  state_->AddField(dump::kHeader, header);
}

DumpWriter::~DumpWriter() = default;

BinaryId DumpWriter::AddBinary(const Binary& binary) {
  UpdateBinary(state_->binary_count, binary);
  return state_->binary_count++;
}

void DumpWriter::UpdateBinary(BinaryId id, const Binary& binary) {
  state_->AddField(dump::kBinaries, dump::BinaryEntry{id, binary});
  state_->SealChunkIfLarge();
}

FrameId DumpWriter::AddFrame(BinaryId binary, const Frame& frame) {
  State& state = *state_;
  state.frames[dump::kBinary].Add(binary);
  state.frames[dump::kOffsetDelta].AddDelta(frame.offset,
                                            GrowTo(state.tables.last_offset_in_binary, binary));
  const auto locations = absl::MakeSpan(frame.locations).subspan(0, dump::kMaxLocations);
  state.frames[dump::kLocationCount].Add(locations.size());
  for (const SourceLocation& location : locations) {
    state.frames[dump::kFunction].Add(state.StringId(location.function));
    state.frames[dump::kFile].Add(state.StringId(location.file));
    state.frames[dump::kLine].Add(location.line);
  }
  if (state.tables.frame_count % 64 == 0) state.SealChunkIfLarge();
  return state.tables.frame_count++;
}

ThreadId DumpWriter::AddThread(const Thread& thread) {
  State& state = *state_;
  const Owner owner = thread.owner.value_or(Owner());
  state.AddField(dump::kThreads, dump::ThreadEntry{
                                     .pid = thread.pid,
                                     .tid = thread.tid,
                                     .process_name = state.StringId(thread.process_name),
                                     .thread_name = state.StringId(thread.thread_name),
                                     .has_owner = thread.owner.has_value(),
                                     .uid = owner.uid,
                                     .gid = owner.gid,
                                     .pid_namespace = thread.pid_namespace,
                                     .cgroup = state.StringId(thread.cgroup),
                                     .container = state.StringId(thread.container),
                                     .outer_pid_namespaces = thread.outer_pid_namespaces,
                                 });
  state.SealChunkIfLarge();
  state.tables.last_stack_of_thread.emplace_back();
  return state.tables.last_stack_of_thread.size() - 1;
}

void DumpWriter::AddSample(const Sample& sample, absl::Span<const FrameId> frames) {
  State& state = *state_;
  StackEnd end = sample.end;
  if (frames.size() > dump::kMaxStackDepth) {
    frames = frames.last(dump::kMaxStackDepth);
    end = StackEnd::kTruncated;
  }
  std::vector<FrameId>& last = state.tables.last_stack_of_thread[sample.thread];
  const size_t kept =
      std::mismatch(frames.begin(), frames.end(), last.begin(), last.end()).first - frames.begin();
  frames.remove_prefix(kept);
  last.resize(kept);
  last.insert(last.end(), frames.begin(), frames.end());

  auto& columns = state.samples;
  columns[dump::kCpu].Add(sample.cpu);
  columns[dump::kTimeDelta].AddDelta(sample.time_us, GrowTo(state.last_time_on_cpu, sample.cpu));
  columns[dump::kEvent].Add(sample.event);
  columns[dump::kWeightDelta].AddDelta(sample.weight,
                                       GrowTo(state.last_weight_of_event, sample.event));
  columns[dump::kThread].Add(sample.thread);
  columns[dump::kStackEnd].Add(static_cast<uint8_t>(end));
  columns[dump::kFramesKept].Add(kept);
  columns[dump::kFramesAdded].Add(frames.size());
  if (sample.count <= 1) {
    ++state.single_samples;
  } else {
    for (; state.single_samples > 0; --state.single_samples) columns[dump::kExtraCount].Add(0);
    columns[dump::kExtraCount].Add(sample.count - 1);
  }
  FrameId& unseen = state.tables.next_unseen_frame;
  for (const FrameId frame : frames) {
    columns[dump::kFrameCode].Add(frame == unseen ? dump::kNextUnseenFrame : frame + 1);
    unseen = std::max(unseen, frame + 1);
  }
  if (++state.samples_added % 256 == 0) state.SealChunkIfLarge();
}

void DumpWriter::AddGauge(const Gauge& gauge) {
  state_->AddField(dump::kGauges, gauge);
  state_->SealChunkIfLarge();
}

size_t DumpWriter::pending_bytes() const { return state_->PendingBytes() + state_->output.size(); }

std::string DumpWriter::TakeChunk(const Totals& totals) {
  state_->AddField(dump::kTotals, totals);
  state_->SealChunk();
  return std::exchange(state_->output, {});
}

std::string DumpWriter::TakeLastChunk(const Totals& totals) {
  state_->AddField(dump::kLast, true);
  return TakeChunk(totals);
}

void DumpWriter::ResetTables() {
  state_->tables = {};
  state_->AddField(dump::kResetTables, true);
}

}  // namespace wideprof
