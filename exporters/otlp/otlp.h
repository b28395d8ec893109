// OpenTelemetry profiles, as of opentelemetry-proto 1.10. docs/exports.md says what goes where.
#pragma once

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "userspace/profile/profile.h"

namespace wideprof {

// A ProfilesData message, which is also an ExportProfilesServiceRequest, of some of the profile's
// samples. It has a profile for each event.
std::string EncodeOtlp(const Profile& profile, absl::Span<const Sample> samples);

// What a receiver that answered 200 did not take, or warns of.
struct OtlpPartialSuccess {
  uint64_t rejected_profiles = 0;
  std::string message;
};

// Of an ExportProfilesServiceResponse. Empty if it says nothing, or can't be read.
OtlpPartialSuccess ParseOtlpResponse(absl::string_view body);

// The message in the google.rpc.Status of a refusal; empty if `body` is not one.
std::string ParseOtlpRefusal(absl::string_view body);

}  // namespace wideprof
