#include "exporters/html/graph_tables.h"

#include "userspace/base/text.h"

namespace wideprof {

GraphTables::GraphTables(bool functions_by_name_alone)
    : functions_by_name_alone_(functions_by_name_alone) {
  Name("");
  FrameIn(Function(Name("all"), 0, Kind::kRoot));
}

GraphTables::Kind GraphTables::KindOf(const Binary& binary, bool named) {
  if (binary.kind == Binary::Kind::kKernel) return Kind::kKernel;
  if (!named) return Kind::kUnnamed;
  return binary.kind == Binary::Kind::kRuntime ? Kind::kRuntime : Kind::kNative;
}

FrameKeys GraphTables::FramesOf(const Profile& profile) {
  FrameKeys keys;
  TextNumbers known;
  const auto name = [&](const SharedText& text) {
    return known.Of(text, [&] { return Name(text); });
  };
  for (const Frame& frame : profile.frames) {
    const Binary& binary = profile.binaries[frame.binary];
    const uint32_t path = Name(binary.path);
    const Kind kind = KindOf(binary, !frame.locations.empty());
    absl::InlinedVector<uint32_t, 4> ids;
    if (frame.locations.empty()) {
      ids.push_back(
          FrameIn(Function(Name(UnnamedLabel(binary, frame.function_offset)), path, kind)));
    }
    for (size_t i = frame.locations.size(); i-- > 0;) {
      const SourceLocation& location = frame.locations[i];
      const uint32_t function = Function(name(location.function), path, kind);
      ids.push_back(FrameIn(function, name(location.file), location.line, !ids.empty()));
    }
    keys.Add(ids);
  }
  return keys;
}

uint32_t GraphTables::ProcessFrame(const Thread& thread) {
  const absl::string_view name = thread.process_name;
  return FrameIn(Function(Name(name.empty() ? "[unknown]" : name), 0, Kind::kProcess));
}

uint32_t GraphTables::MarkFrame(StackEnd end) {
  const uint32_t name = Name(IsBroken(end) ? "[broken]" : "[truncated]");
  return FrameIn(Function(name, Name(StackEndDescription(end)),
                          IsBroken(end) ? Kind::kBroken : Kind::kTruncated));
}

uint32_t GraphTables::AddThread(const Thread& thread) {
  threads_.Add(Name(thread.process_name));
  threads_.Add(Name(thread.thread_name));
  threads_.Add(thread.pid);
  threads_.Add(thread.tid);
  return thread_count_++;
}

uint32_t GraphTables::Name(absl::string_view text) {
  const auto [entry, added] = name_ids_.try_emplace(text, name_ids_.size());
  if (added) absl::StrAppend(&names_, Printable(text), "\n");
  return entry->second;
}

uint32_t GraphTables::Function(uint32_t name, uint32_t binary, Kind kind) {
  const bool is_code = kind < Kind::kProcess;
  std::array<uint32_t, 3> key = {name, binary, static_cast<uint32_t>(kind)};
  if (is_code && functions_by_name_alone_) key = {name, 0, 0};
  const auto [entry, added] = function_ids_.try_emplace(key, function_ids_.size());
  if (added) {
    for (const uint32_t field : {name, binary, static_cast<uint32_t>(kind)}) functions_.Add(field);
    code_function_count_ += is_code;
  }
  return entry->second;
}

uint32_t GraphTables::FrameIn(uint32_t function, uint32_t file, uint32_t line, bool inlined) {
  const std::array<uint32_t, 4> fields = {function, file, line, inlined};
  const auto [entry, added] = frame_ids_.try_emplace(fields, frame_ids_.size());
  for (size_t i = 0; added && i < fields.size(); ++i) frames_[i].Add(fields[i]);
  return entry->second;
}

void GraphTables::WriteTo(GraphColumn& out) const {
  out.AddText(names_);
  out.Add(function_ids_.size());
  out.Append(functions_);
  out.Add(frame_ids_.size());
  for (const GraphColumn& column : frames_) out.Append(column);
  out.Add(thread_count_);
  out.Append(threads_);
}

}  // namespace wideprof
