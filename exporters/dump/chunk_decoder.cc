#include "exporters/dump/chunk_decoder.h"

#include <algorithm>
#include <array>

#include "exporters/dump/format.h"
#include "exporters/dump/messages.h"

namespace wideprof::dump {
namespace {

template <typename T>
T Decoded(protozero::pbf_reader& field) {
  T value;
  Decode(field, value);
  return value;
}

// Bounds under which sums of these times can't overflow: the year 2116, and 36 years.
constexpr int64_t kMaxStartNs = int64_t{1} << 62;
constexpr int64_t kMaxDurationNs = int64_t{1} << 60;

int64_t CheckedTimeUs(int64_t time_us) {
  Require(time_us > -kMaxDurationNs / 1000 && time_us < kMaxDurationNs / 1000,
          "a time is out of range");
  return time_us;
}

struct Column {
  bool done() const { return at == end; }
  uint64_t Next() { return protozero::decode_varint(&at, end); }
  uint64_t NextBelow(uint64_t limit, const char* cause) {
    const uint64_t value = Next();
    Require(value < limit, cause);
    return value;
  }
  uint64_t NextAfter(uint64_t& previous) { return previous += protozero::decode_zigzag64(Next()); }

  const char* at = nullptr;
  const char* end = nullptr;
};

template <size_t kCount>
std::array<Column, kCount> ColumnsIn(protozero::pbf_reader& field) {
  std::array<Column, kCount> columns;
  for (protozero::pbf_reader message(BytesOf(field)); message.next();) {
    if (message.tag() > kCount) {
      message.skip();
      continue;
    }
    Column& column = columns[message.tag() - 1];
    Require(column.done(), "a column is given twice");
    const protozero::data_view bytes = BytesOf(message);
    column = {bytes.data(), bytes.data() + bytes.size()};
  }
  return columns;
}

void RequireAllDone(const auto& columns) {
  for (const Column& column : columns) Require(column.done(), "columns differ in length");
}

}  // namespace

void ChunkDecoder::Charge(uint64_t bytes) {
  Require(bytes <= allowance_, "it expands far more than any recording does");
  allowance_ -= bytes;
}

bool ChunkDecoder::Add(absl::string_view content) {
  bool last = false;
  for (protozero::pbf_reader field(content.data(), content.size()); field.next();) {
    Require(has_header_ != (field.tag() == kHeader), "the header is missing or repeated");
    switch (field.tag()) {
      case kHeader:
        SetHeader(field);
        break;
      case kResetTables: {
        bool reset = false;
        Decode(field, reset);
        Charge(sizeof(Tables) + profile_.binaries.size() * sizeof(uint64_t));
        if (reset) tables_ = {FrameId(profile_.frames.size()), ThreadId(profile_.threads.size())};
        break;
      }
      case kStrings:
        Charge(2 * sizeof(std::string));
        tables_.strings.push_back(Decoded<std::string>(field));
        break;
      case kBinaries:
        AddBinary(field);
        break;
      case kThreads:
        AddThread(field);
        break;
      case kFrames:
        AddFrames(field);
        break;
      case kSamples:
        AddSamples(field);
        break;
      case kGauges:
        Charge(2 * sizeof(Gauge));
        Decode(field, profile_.gauges.emplace_back());
        CheckedTimeUs(profile_.gauges.back().time_us);
        break;
      case kTotals:
        SetTotals(field);
        break;
      case kLast:
        Decode(field, last);
        break;
      default:
        field.skip();
    }
  }
  Require(has_header_, "the header is missing");
  return last;
}

const std::string& ChunkDecoder::StringAt(uint64_t id) {
  const std::string& text = SharedTextAt(id).str();
  Charge(text.size());
  return text;
}

const SharedText& ChunkDecoder::SharedTextAt(uint64_t id) {
  Require(id < tables_.strings.size(), "a string id is out of range");
  Charge(tables_.strings[id].size() / 16);  // it takes no room, but readers will spend time on it
  return tables_.strings[id];
}

void ChunkDecoder::SetHeader(protozero::pbf_reader& field) {
  ProfileHeader& header = profile_.header;
  Decode(field, header);
  Require(header.start_unix_ns >= 0 && header.start_unix_ns < kMaxStartNs,
          "the start is out of range");
  Require(header.events.size() <= kMaxEvents, "there are too many events");
  has_header_ = true;
  last_weight_of_event_.resize(header.events.size());
  profile_.totals.unsampled.resize(header.events.size());
}

void ChunkDecoder::SetTotals(protozero::pbf_reader& field) {
  const size_t events = profile_.header.events.size();
  Charge(sizeof(Totals) + events * sizeof(Unsampled));
  Totals& totals = profile_.totals = {};
  Decode(field, totals);
  Require(totals.duration_ns >= 0 && totals.duration_ns < kMaxDurationNs,
          "the duration is out of range");
  Require(totals.unsampled.size() <= events, "there are totals of an unknown event");
  totals.unsampled.resize(events);
}

void ChunkDecoder::AddBinary(protozero::pbf_reader& field) {
  Charge(2 * sizeof(Binary));
  BinaryEntry entry;
  Decode(field, entry);
  Require(entry.id <= profile_.binaries.size(), "a binary's id is out of range");
  Require(entry.binary.kind <= Binary::Kind::kRuntime, "a binary is of an unknown kind");
  if (entry.id == profile_.binaries.size()) profile_.binaries.emplace_back();
  profile_.binaries[entry.id] = std::move(entry.binary);
}

void ChunkDecoder::AddThread(protozero::pbf_reader& field) {
  Charge(2 * sizeof(Thread));
  ThreadEntry entry;
  Decode(field, entry);
  profile_.threads.push_back({
      .pid = entry.pid,
      .tid = entry.tid,
      .process_name = StringAt(entry.process_name),
      .thread_name = StringAt(entry.thread_name),
      .owner = entry.has_owner ? std::optional(Owner{entry.uid, entry.gid}) : std::nullopt,
      .pid_namespace = entry.pid_namespace,
      .cgroup = StringAt(entry.cgroup),
      .container = StringAt(entry.container),
      .outer_pid_namespaces = entry.outer_pid_namespaces,
  });
  tables_.last_stack_of_thread.emplace_back();
}

void ChunkDecoder::AddFrames(protozero::pbf_reader& field) {
  auto columns = ColumnsIn<kFrameColumns>(field);
  tables_.last_offset_in_binary.resize(profile_.binaries.size());
  while (!columns[kBinary].done()) {
    Charge(2 * sizeof(Frame));
    Frame& frame = profile_.frames.emplace_back();
    frame.binary = columns[kBinary].NextBelow(profile_.binaries.size(), "a frame has no binary");
    frame.offset = columns[kOffsetDelta].NextAfter(tables_.last_offset_in_binary[frame.binary]);
    for (uint64_t left =
             columns[kLocationCount].NextBelow(kMaxLocations + 1, "a frame has too many locations");
         left > 0; --left) {
      Charge(2 * sizeof(SourceLocation));
      frame.locations.push_back({SharedTextAt(columns[kFunction].Next()),
                                 SharedTextAt(columns[kFile].Next()),
                                 static_cast<uint32_t>(columns[kLine].Next())});
    }
  }
  RequireAllDone(columns);
}

void ChunkDecoder::AddSamples(protozero::pbf_reader& field) {
  auto columns = ColumnsIn<kSampleColumns>(field);
  std::vector<StackNode>& nodes = profile_.stack_nodes;
  // Copies, which can stay in registers through the inner loop.
  Column codes = std::exchange(columns[kFrameCode], {});
  uint64_t unseen = tables_.next_unseen_frame;
  const FrameId first_frame = tables_.first_frame;
  const uint64_t frame_count = profile_.frames.size() - first_frame;

  while (!columns[kCpu].done()) {
    Sample sample;
    sample.cpu = columns[kCpu].NextBelow(UINT16_MAX + 1, "a sample's CPU is out of range");
    if (sample.cpu >= last_time_on_cpu_.size()) last_time_on_cpu_.resize(sample.cpu + 1);
    sample.time_us = CheckedTimeUs(columns[kTimeDelta].NextAfter(last_time_on_cpu_[sample.cpu]));
    sample.event = columns[kEvent].NextBelow(last_weight_of_event_.size(), "a sample has no event");
    sample.weight = columns[kWeightDelta].NextAfter(last_weight_of_event_[sample.event]);
    if (!columns[kExtraCount].done()) {
      sample.count += columns[kExtraCount].NextBelow(UINT32_MAX, "a count is out of range");
    }
    const uint64_t thread =
        columns[kThread].NextBelow(tables_.last_stack_of_thread.size(), "a sample has no thread");
    sample.thread = tables_.first_thread + thread;
    sample.end = static_cast<StackEnd>(
        columns[kStackEnd].NextBelow(kStackEndCount, "a stack ends for an unknown reason"));

    LastStack& last = tables_.last_stack_of_thread[thread];
    const uint32_t kept =
        columns[kFramesKept].NextBelow(last.depth + 1, "a stack keeps frames that it never had");
    const uint32_t added =
        columns[kFramesAdded].NextBelow(kMaxStackDepth - kept + 1, "a stack is too deep");
    Charge(sizeof(Sample) + added * sizeof(StackNode));
    Require(nodes.size() + added < kEmptyStack, "there are too many stacks");
    StackId leaf = last.leaf;
    for (uint32_t depth = last.depth; depth > kept; --depth) leaf = nodes[leaf].caller;
    for (StackId next = nodes.size(), end = next + added; next < end; leaf = next++) {
      const uint64_t code = codes.Next();
      const uint64_t frame = code == kNextUnseenFrame ? unseen : code - 1;
      Require(frame < frame_count, "a stack has an unknown frame");
      unseen = std::max(unseen, frame + 1);
      nodes.push_back({leaf, static_cast<FrameId>(first_frame + frame)});
    }
    last = {leaf, kept + added};
    sample.stack = leaf;
    profile_.samples.push_back(sample);
  }
  tables_.next_unseen_frame = unseen;
  columns[kFrameCode] = codes;
  RequireAllDone(columns);
}

}  // namespace wideprof::dump
