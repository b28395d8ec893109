// The two jobs that read a mapped file, and their messages. Each opens the file anew and keeps
// nothing, so no mount is held busy. Hashing is a job of its own: unwinding does not wait for it,
// and a file that subverts the parser can't choose its own hash.
#pragma once

#include <bitset>
#include <cstdint>

#include "userspace/base/job.h"
#include "userspace/tracker/file_opener.h"

namespace wideprof {

inline constexpr uint32_t kMaxChunksPerJob = 512;

// Tells one content of an inode from another.
struct FileVersion {
  uint64_t size = 0;
  int64_t modified_ns = 0;
  bool operator==(const FileVersion&) const = default;
};

// Followed by the file's path.
struct FileRequest {
  FileClues clues;
  bool is_vdso = false;
  // For BuildChunksJob: the chunk that a sample waits for, and others from `first_extra` on.
  uint32_t wanted = 0;
  uint32_t first_extra = 0;
  std::bitset<kMaxChunksPerJob> extras;
};

// A job's first reply, sent before it reads the file. It is the only one that can be trusted.
struct OpenReply {
  enum Outcome : uint8_t { kOpened, kGone, kRefused, kNoFile };
  Outcome outcome = kOpened;
  bool will_copy = false;
  int watch = -1;  // the inotify watch that will report a change, if all changes are made here
  FileVersion version;
};

// The others.
struct FileReply {
  enum Kind : uint8_t {
    kNotNative,  // not an ELF file of this architecture, so it has no tables
    kBuildId,    // followed by it
    kCode,       // followed by its CodeSegments
    kChunk,      // followed by its bytes
    kHash,       // followed by it
    kHashAndCopy,
  };
  Kind kind = kNotNative;
  uint32_t chunk = 0;
};

// Both take an inotify descriptor as their first file.
void BuildChunksJob(JobContext& job);
// Its second file, if there is one, receives a copy of a binary that is not at its path.
void HashJob(JobContext& job);

}  // namespace wideprof
