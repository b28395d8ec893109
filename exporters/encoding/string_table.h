// The table of strings that pprof and OTLP refer to by index.
#pragma once

#include <protozero/pbf_writer.hpp>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "userspace/base/text.h"
#include "userspace/profile/shared_text.h"

namespace wideprof {

// Entry 0 is the empty string, and every entry is valid UTF-8.
class StringTable {
 public:
  // `field` is the number of the table in its message.
  explicit StringTable(uint32_t field) : field_(field) { Id(""); }

  uint32_t Id(absl::string_view text) {
    const auto [entry, added] = ids_.try_emplace(text, ids_.size());
    if (added) protozero::pbf_writer(encoded_).add_string(field_, ValidUtf8(text));
    return entry->second;
  }

  uint32_t IdOfShared(const SharedText& text) {
    return shared_ids_.Of(text, [&] { return Id(text); });
  }

  const std::string& encoded() const { return encoded_; }

 private:
  const uint32_t field_;
  absl::flat_hash_map<std::string, uint32_t> ids_;
  TextNumbers shared_ids_;
  std::string encoded_;
};

// Adds a message that `fill` writes through the pbf_writer that it is given. Unlike protozero's own
// way, it keeps an empty one, and spends no more bytes on the length than it needs.
inline void AddMessage(std::string& parent, uint32_t field, auto fill) {
  std::string message;
  protozero::pbf_writer writer(message);
  fill(writer);
  protozero::pbf_writer(parent).add_message(field, message);
}

}  // namespace wideprof
