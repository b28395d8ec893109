#include "gatekeeper/policy/config_section.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"

namespace wideprof {

void ConfigFile::Fail(const toml::source_region& where, absl::string_view message) {
  mistake.Update(absl::FailedPreconditionError(
      Printable(absl::StrCat(path, ":", where.begin.line, ": ", message))));
}

const toml::node* ConfigSection::Find(const char* key) {
  known_keys_.emplace_back(key);
  return table_.get(key);
}

std::string ConfigSection::FullName(absl::string_view key) const {
  return absl::StrCat(name_, name_.empty() ? "" : ".", key);
}

void ConfigSection::Fail(const toml::node& node, const char* key, absl::string_view message) {
  file_.Fail(node.source(), absl::StrCat(FullName(key), ": ", message));
}

void ConfigSection::Flag(const char* key, bool& value) {
  const toml::node* node = Find(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) Fail(*node, key, "write true or false, without quotes");
  value = node->value_or(value);
}

void ConfigSection::Real(const char* key, double min, double max, double& value) {
  const toml::node* node = Find(key);
  if (node == nullptr) return;
  value = node->value_or(value);
  if (!(node->is_number() && value >= min && value <= max)) {
    Fail(*node, key, absl::StrCat("write a number from ", min, " to ", max, ", without quotes"));
  }
}

int64_t ConfigSection::IntegerOr(const char* key, int64_t min, int64_t max, int64_t absent) {
  const toml::node* node = Find(key);
  if (node == nullptr) return absent;
  const std::optional<int64_t> value = node->value_exact<int64_t>();
  if (value && *value >= min && *value <= max) return *value;
  Fail(*node, key,
       absl::StrCat("write a whole number from ", min, " to ", max, ", without quotes"));
  return absent;
}

void ConfigSection::ParseText(const toml::node& node, const char* key, TextParser parse) {
  std::optional<std::string> text = node.value_exact<std::string>();
  if (node.is_integer()) text = absl::StrCat(node.as_integer()->get());
  if (!text || text->find('\0') != std::string::npos)
    return Fail(node, key, "write text in quotes");
  if (const absl::Status status = parse(*text); !status.ok()) Fail(node, key, status.message());
}

void ConfigSection::Text(const char* key, TextParser parse) {
  if (const toml::node* node = Find(key)) ParseText(*node, key, parse);
}

void ConfigSection::List(const char* key, TextParser parse) {
  const toml::node* node = Find(key);
  if (node == nullptr) return;
  if (!node->is_array()) return Fail(*node, key, R"(write a list, such as ["a", "b"])");
  for (const toml::node& element : *node->as_array()) ParseText(element, key, parse);
}

void ConfigSection::ReadTable(const toml::table& table, const char* key,
                              absl::FunctionRef<void(ConfigSection&)> read) {
  ConfigSection section(file_, table, FullName(key));
  read(section);
  section.RefuseUnknownKeys();
}

void ConfigSection::Section(const char* key, absl::FunctionRef<void(ConfigSection&)> read) {
  const toml::node* node = Find(key);
  if (node == nullptr) return;
  if (node->is_table()) return ReadTable(*node->as_table(), key, read);
  Fail(*node, key, absl::StrCat("this is a section: write [", FullName(key), "]"));
}

void ConfigSection::RepeatedSection(const char* key, absl::FunctionRef<void(ConfigSection&)> read) {
  const toml::node* node = Find(key);
  if (node == nullptr || (node->is_array() && node->as_array()->empty())) return;
  if (!node->is_array_of_tables()) {
    return Fail(*node, key, absl::StrCat("there can be several: write [[", FullName(key), "]]"));
  }
  for (const toml::node& element : *node->as_array()) ReadTable(*element.as_table(), key, read);
}

std::vector<std::string> ConfigSection::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : table_) keys.emplace_back(key.str());
  return keys;
}

void ConfigSection::Require(bool holds, const char* key, absl::string_view message) {
  if (holds) return;
  RefuseUnknownKeys();
  file_.Fail((Has(key) ? *table_.get(key) : table_).source(), absl::StrCat(name_, ": ", message));
}

void ConfigSection::RefuseUnknownKeys() {
  for (const auto& [key, value] : table_) {
    if (std::ranges::count(known_keys_, key.str()) != 0) continue;
    file_.Fail(key.source(), absl::StrCat(FullName(std::string(key.str())), " is unknown: ",
                                          name_.empty() ? "the sections are "
                                                        : absl::StrCat("[", name_, "] has "),
                                          absl::StrJoin(known_keys_, ", ")));
  }
}

}  // namespace wideprof
