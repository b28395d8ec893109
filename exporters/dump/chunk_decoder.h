// Turns the decompressed chunks of one dump, in order, into a Profile.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof::dump {

// Its functions throw Malformed (messages.h) or a protozero::exception.
class ChunkDecoder {
 public:
  explicit ChunkDecoder(Profile& profile) : profile_(profile) {}

  // The memory that decoding may take. It grows with the file, so a small one can't take much.
  void Allow(uint64_t bytes) { allowance_ += bytes; }
  void Charge(uint64_t bytes);

  // Returns whether the chunk says that it is the last.
  bool Add(absl::string_view content);

 private:
  struct LastStack {
    StackId leaf = kEmptyStack;
    uint32_t depth = 0;
  };
  // What reset_tables forgets. Ids in the file count from the first entry after the latest reset.
  struct Tables {
    FrameId first_frame = 0;
    ThreadId first_thread = 0;
    std::vector<SharedText> strings = {""};
    std::vector<LastStack> last_stack_of_thread;
    std::vector<uint64_t> last_offset_in_binary;
    uint64_t next_unseen_frame = 0;
  };

  const std::string& StringAt(uint64_t id);
  const SharedText& SharedTextAt(uint64_t id);
  void AddBinary(protozero::pbf_reader& field);
  void AddThread(protozero::pbf_reader& field);
  void AddFrames(protozero::pbf_reader& field);
  void AddSamples(protozero::pbf_reader& field);
  void SetHeader(protozero::pbf_reader& field);
  void SetTotals(protozero::pbf_reader& field);

  Profile& profile_;
  uint64_t allowance_ = 0;
  bool has_header_ = false;
  Tables tables_;
  std::vector<uint64_t> last_time_on_cpu_;
  std::vector<uint64_t> last_weight_of_event_;
};

}  // namespace wideprof::dump
