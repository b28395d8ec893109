// Function and file names. A profile has each in thousands of frames, and C++ names run to
// kilobytes, so copies share their bytes.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace wideprof {

class SharedText {
 public:
  SharedText() = default;
  // NOLINTBEGIN(google-explicit-constructor): it stands in for a string.
  SharedText(std::string text)
      : text_(text.empty() ? nullptr : std::make_shared<const std::string>(std::move(text))) {}
  SharedText(const char* text) : SharedText(std::string(text)) {}
  operator absl::string_view() const { return str(); }
  // NOLINTEND(google-explicit-constructor)

  const std::string& str() const {
    static const std::string& none = *new std::string;
    return text_ ? *text_ : none;
  }
  bool empty() const { return text_ == nullptr; }
  size_t size() const { return str().size(); }

  bool operator==(const SharedText& other) const {
    return text_ == other.text_ || str() == other.str();
  }
  bool operator==(const std::string& other) const { return str() == other; }
  bool operator==(absl::string_view other) const { return str() == other; }
  bool operator==(const char* other) const { return str() == other; }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const SharedText& text) {
    return Hash::combine(std::move(hash), text.str());
  }
  friend std::ostream& operator<<(std::ostream& out, const SharedText& text) {
    return out << text.str();
  }

 private:
  friend class TextNumbers;
  std::shared_ptr<const std::string> text_;
};

// Remembers a number for each text that it meets, without reading the text again. Equal texts that
// are not copies of each other count as two, so it goes in front of a table that compares them.
class TextNumbers {
 public:
  // `within` tells apart the uses of one text, such as by binary.
  uint32_t Of(const SharedText& text, auto look_up, uint32_t within = 0) {
    if (text.text_.use_count() <= 2) return look_up();  // it will hardly be met again
    const auto [entry, is_new] = known_.try_emplace({text.text_.get(), within});
    if (is_new) entry->second = {text, look_up()};
    return entry->second.second;
  }

 private:
  // The copy keeps the address from being used for another text.
  absl::flat_hash_map<std::pair<const void*, uint32_t>, std::pair<SharedText, uint32_t>> known_;
};

}  // namespace wideprof
