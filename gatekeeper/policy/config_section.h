// Reads typed values from one table of a TOML file. The first mistake is kept, with its line, and
// later reads do no harm, so a caller checks once, at the end.
#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "userspace/base/status.h"

namespace wideprof {

struct ConfigFile {
  // Keeps the mistake unless there is one already.
  void Fail(const toml::source_region& where, absl::string_view message);

  std::string path;
  absl::Status mistake;
};

class ConfigSection {
 public:
  // The failure's message should say what is wrong with the text, and the cure.
  using TextParser = absl::FunctionRef<absl::Status(const std::string&)>;

  ConfigSection(ConfigFile& file, const toml::table& table, std::string name)
      : file_(file), table_(table), name_(std::move(name)) {}

  // Each makes its key known, and does nothing more if it is absent. A whole number counts as text.
  void Flag(const char* key, bool& value);
  void Real(const char* key, double min, double max, double& value);
  template <typename T>
  void Integer(const char* key, int64_t min, int64_t max, T& value) {
    value = static_cast<T>(IntegerOr(key, min, max, value));
  }
  void Text(const char* key, TextParser parse);
  void List(const char* key, TextParser parse);
  // Both refuse the keys that `read` did not ask for.
  void Section(const char* key, absl::FunctionRef<void(ConfigSection&)> read);
  void RepeatedSection(const char* key, absl::FunctionRef<void(ConfigSection&)> read);

  bool Has(const char* key) const { return table_.contains(key); }
  std::vector<std::string> keys() const;

  // Fails at the line of `key`, or of the section if it is absent. A misspelt key is the likelier
  // cause, and comes first, so call it after all the reads.
  void Require(bool holds, const char* key, absl::string_view message);
  void RefuseUnknownKeys();

 private:
  const toml::node* Find(const char* key);
  std::string FullName(absl::string_view key) const;
  void Fail(const toml::node& node, const char* key, absl::string_view message);
  int64_t IntegerOr(const char* key, int64_t min, int64_t max, int64_t absent);
  void ParseText(const toml::node& node, const char* key, TextParser parse);
  void ReadTable(const toml::table& table, const char* key,
                 absl::FunctionRef<void(ConfigSection&)> read);

  ConfigFile& file_;
  const toml::table& table_;
  const std::string name_;  // empty for the top level
  std::vector<std::string> known_keys_;
};

}  // namespace wideprof
