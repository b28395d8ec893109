// Reads typed values from one table of a TOML file. The first mistake is kept, with its line, and
// later reads do no harm, so a caller checks once, at the end.
//
//   RETURN_IF_ERROR(ReadToml(text, path, [&](ConfigSection& top) {
//     top.Section("limits", [&](ConfigSection& in) { in.Integer("hosts", 1, 100, hosts); });
//   }));
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/base/status.h"

namespace wideprof {

class ConfigSection {
 public:
  // The failure's message should say what is wrong with the text, and the cure.
  using TextParser = absl::FunctionRef<absl::Status(const std::string&)>;
  // Keeps the TOML library, which is slow to compile, out of this header.
  struct Table;

  explicit ConfigSection(Table& table) : table_(table) {}

  // Each makes its key known, and does nothing more if it is absent. A whole number counts as text,
  // and so does a date with a time.
  void Flag(const char* key, bool& value);
  void Real(const char* key, double min, double max, double& value);
  template <typename T>
  void Integer(const char* key, int64_t min, int64_t max, T& value) {
    value = static_cast<T>(IntegerOr(key, min, max, value));
  }
  void Text(const char* key, TextParser parse);
  void List(const char* key, TextParser parse);
  // A file's name, which counts from the folder of the TOML file unless it is absolute.
  void Path(const char* key, TextParser parse);
  // Both refuse the keys that `read` did not ask for.
  void Section(const char* key, absl::FunctionRef<void(ConfigSection&)> read);
  void RepeatedSection(const char* key, absl::FunctionRef<void(ConfigSection&)> read);

  bool Has(const char* key) const;
  std::vector<std::string> keys() const;

  // Fails at the line of `key`, or of the section if it is absent. A misspelt key is the likelier
  // cause, and comes first, so call it after all the reads.
  void Require(bool holds, const char* key, absl::string_view message);

 private:
  int64_t IntegerOr(const char* key, int64_t min, int64_t max, int64_t absent);

  Table& table_;
};

// Hands the top level to `read`, and refuses the sections that it did not ask for. A failure is
// kFailedPrecondition, and one line that starts with "PATH:LINE: ".
absl::Status ReadToml(absl::string_view text, const std::string& path,
                      absl::FunctionRef<void(ConfigSection&)> read);

}  // namespace wideprof
