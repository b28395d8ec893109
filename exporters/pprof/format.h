// The field numbers of pprof's profile.proto, and the names that our writer and reader share.
#pragma once

#include "absl/strings/string_view.h"

namespace wideprof::pprof {

enum ProfileField {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kTimeNanos = 9,
  kDurationNanos,
  kPeriodType,
  kPeriod,
  kComment,
  kDefaultSampleType,
  kLastProfileField = 15,
};
enum ValueTypeField { kType = 1, kUnit };
enum SampleField { kLocationIds = 1, kValues, kLabel };
enum LabelField { kKey = 1, kText, kNumber, kNumberUnit };
enum MappingField {
  kMappingId = 1,
  kStart,
  kLimit,
  kFileOffset,
  kPath,
  kBuildId,
  kHasFunctions,
  kHasFilenames,
  kHasLineNumbers,
  kHasInlineFrames,
};
enum LocationField { kLocationId = 1, kLocationMapping, kAddress, kLine };
enum LineField { kLineFunction = 1, kLineNumber };
enum FunctionField { kFunctionId = 1, kName, kSystemName, kFilename };

// A column of this name, or whose name ends in "_" and this, counts the samples of the next column.
inline constexpr absl::string_view kSamples = "samples";

inline constexpr absl::string_view kHostLabel = "host";
inline constexpr absl::string_view kProcessLabel = "process";
inline constexpr absl::string_view kThreadLabel = "thread";
inline constexpr absl::string_view kCgroupLabel = "cgroup";
inline constexpr absl::string_view kContainerLabel = "container";
inline constexpr absl::string_view kPidLabel = "pid";
inline constexpr absl::string_view kTidLabel = "tid";
inline constexpr absl::string_view kCpuLabel = "cpu";
inline constexpr absl::string_view kStackEndLabel = "stack_end";
inline constexpr absl::string_view kOwnLabels[] = {kHostLabel,   kProcessLabel,   kThreadLabel,
                                                   kCgroupLabel, kContainerLabel, kPidLabel,
                                                   kTidLabel,    kCpuLabel,       kStackEndLabel};

}  // namespace wideprof::pprof
