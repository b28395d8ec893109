// The names, functions, frames and threads of graph data, each held once.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "exporters/html/columns.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// Each call returns ids in the graph data, and adds what is new. No frame's id is 0, the root's.
class GraphTables {
 public:
  explicit GraphTables(bool functions_by_name_alone);

  FrameKeys FramesOf(const Profile& profile);
  uint32_t ProcessFrame(const Thread& thread);
  uint32_t MarkFrame(StackEnd end);
  uint32_t AddThread(const Thread& thread);

  size_t code_function_count() const { return code_function_count_; }
  void WriteTo(GraphColumn& out) const;

 private:
  // As Kind in userspace/web/graph/data.ts.
  enum class Kind : uint8_t {
    kNative,
    kKernel,
    kRuntime,
    kUnnamed,
    kProcess,
    kBroken,
    kTruncated,
    kRoot
  };

  static Kind KindOf(const Binary& binary, bool named);
  uint32_t Name(absl::string_view text);
  uint32_t Function(uint32_t name, uint32_t binary, Kind kind);
  uint32_t FrameIn(uint32_t function, uint32_t file = 0, uint32_t line = 0, bool inlined = false);

  const bool functions_by_name_alone_;
  absl::flat_hash_map<std::string, uint32_t> name_ids_;
  absl::flat_hash_map<std::array<uint32_t, 3>, uint32_t> function_ids_;
  absl::flat_hash_map<std::array<uint32_t, 4>, uint32_t> frame_ids_;
  std::string names_;
  GraphColumn functions_;
  std::array<GraphColumn, 4> frames_;
  GraphColumn threads_;
  uint32_t thread_count_ = 0;
  size_t code_function_count_ = 0;
};

}  // namespace wideprof
