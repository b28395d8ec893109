// The constants of the dump format that the writer and the reader share. dump.proto is the schema.
#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/strings/string_view.h"

namespace wideprof::dump {

// A zstd skippable frame of 12 bytes, up to the version that ends it.
inline constexpr absl::string_view kSignature("\x57\x2a\x4d\x18\x0c\0\0\0wideprof", 16);
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr size_t kPreambleBytes = kSignature.size() + sizeof kFormatVersion;

inline constexpr size_t kMaxChunkBytes = 32 << 20;  // before compression
inline constexpr size_t kMaxStackDepth = 8192;  // above the deepest user and kernel stack together
inline constexpr size_t kMaxLocations = 128;    // in one frame
inline constexpr uint32_t kNextUnseenFrame = 0;

enum ChunkField {
  kHeader = 1,
  kResetTables,
  kStrings,
  kBinaries,
  kThreads,
  kFrames,
  kSamples,
  kGauges,
  kTotals,
  kLast,
};

// A column's field number is its value here, plus one.
enum FrameColumn { kBinary, kOffsetDelta, kLocationCount, kFunction, kFile, kLine, kFrameColumns };
enum SampleColumn {
  kCpu,
  kTimeDelta,
  kEvent,
  kWeightDelta,
  kThread,
  kStackEnd,
  kFramesKept,
  kFramesAdded,
  kFrameCode,
  kExtraCount,
  kSampleColumns,
};

}  // namespace wideprof::dump
