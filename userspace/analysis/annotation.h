// The shares of one function's source lines.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof {

struct AnnotatedLine {
  uint32_t line = 0;     // 0 for code that belongs to no one line
  uint64_t self = 0;     // the weight of the samples taken on it
  uint64_t total = 0;    // and of those in what it calls, inlined or not, each counted once
  uint64_t samples = 0;  // how many make up `total`
};

struct AnnotatedFile {
  std::string file;  // empty where the function has no debug info
  BinaryId binary = 0;
  std::vector<AnnotatedLine> lines;  // in order
};

// One entry for each binary and file that the function of exactly that name has samples in, the
// heaviest first. The samples should be of one event.
std::vector<AnnotatedFile> AnnotateFunction(const Profile& profile, absl::string_view name);

}  // namespace wideprof
