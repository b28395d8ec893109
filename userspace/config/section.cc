#include "userspace/config/section.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace {

struct ConfigFile {
  // Keeps the mistake unless there is one already.
  void Fail(const toml::source_region& where, absl::string_view message) {
    mistake.Update(absl::FailedPreconditionError(
        Printable(absl::StrCat(path, ":", where.begin.line, ": ", message))));
  }

  std::string path;
  absl::Status mistake;
};

std::optional<std::string> TextOf(const toml::node& node) {
  if (node.is_integer()) return absl::StrCat(node.as_integer()->get());
  if (node.is_date_time()) return (std::ostringstream() << node.as_date_time()->get()).str();
  return node.value_exact<std::string>();
}

}  // namespace

struct ConfigSection::Table {
  const toml::node* Find(const char* key) {
    known_keys.emplace_back(key);
    return values.get(key);
  }

  std::string FullName(absl::string_view key) const {
    return absl::StrCat(name, name.empty() ? "" : ".", key);
  }

  void Fail(const toml::node& node, const char* key, absl::string_view message) {
    file.Fail(node.source(), absl::StrCat(FullName(key), ": ", message));
  }

  void ParseText(const toml::node& node, const char* key, TextParser parse) {
    const std::optional<std::string> text = TextOf(node);
    if (!text || text->find('\0') != std::string::npos)
      return Fail(node, key, "write text in quotes");
    if (const absl::Status status = parse(*text); !status.ok()) Fail(node, key, status.message());
  }

  void Read(absl::FunctionRef<void(ConfigSection&)> read) {
    ConfigSection section(*this);
    read(section);
    RefuseUnknownKeys();
  }

  void RefuseUnknownKeys() {
    for (const auto& [key, value] : values) {
      if (std::ranges::count(known_keys, key.str()) != 0) continue;
      file.Fail(key.source(),
                absl::StrCat(FullName(std::string(key.str())), " is unknown: ",
                             name.empty() ? "the sections are " : absl::StrCat("[", name, "] has "),
                             absl::StrJoin(known_keys, ", ")));
    }
  }

  ConfigFile& file;
  const toml::table& values;
  const std::string name;  // empty for the top level
  std::vector<std::string> known_keys;
};

void ConfigSection::Flag(const char* key, bool& value) {
  const toml::node* node = table_.Find(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) table_.Fail(*node, key, "write true or false, without quotes");
  value = node->value_or(value);
}

void ConfigSection::Real(const char* key, double min, double max, double& value) {
  const toml::node* node = table_.Find(key);
  if (node == nullptr) return;
  value = node->value_or(value);
  if (!(node->is_number() && value >= min && value <= max)) {
    table_.Fail(*node, key,
                absl::StrCat("write a number from ", min, " to ", max, ", without quotes"));
  }
}

int64_t ConfigSection::IntegerOr(const char* key, int64_t min, int64_t max, int64_t absent) {
  const toml::node* node = table_.Find(key);
  if (node == nullptr) return absent;
  const std::optional<int64_t> value = node->value_exact<int64_t>();
  if (value && *value >= min && *value <= max) return *value;
  table_.Fail(*node, key,
              absl::StrCat("write a whole number from ", min, " to ", max, ", without quotes"));
  return absent;
}

void ConfigSection::Text(const char* key, TextParser parse) {
  if (const toml::node* node = table_.Find(key)) table_.ParseText(*node, key, parse);
}

void ConfigSection::List(const char* key, TextParser parse) {
  const toml::node* node = table_.Find(key);
  if (node == nullptr) return;
  if (!node->is_array()) return table_.Fail(*node, key, R"(write a list, such as ["a", "b"])");
  for (const toml::node& element : *node->as_array()) table_.ParseText(element, key, parse);
}

void ConfigSection::Path(const char* key, TextParser parse) {
  Text(key, [&](const std::string& name) {
    return parse(std::filesystem::path(table_.file.path).parent_path() / name);
  });
}

void ConfigSection::Section(const char* key, absl::FunctionRef<void(ConfigSection&)> read) {
  const toml::node* node = table_.Find(key);
  if (node == nullptr) return;
  const std::string name = table_.FullName(key);
  if (node->is_table()) return Table{table_.file, *node->as_table(), name}.Read(read);
  table_.Fail(*node, key, absl::StrCat("this is a section: write [", name, "]"));
}

void ConfigSection::RepeatedSection(const char* key, absl::FunctionRef<void(ConfigSection&)> read) {
  const toml::node* node = table_.Find(key);
  if (node == nullptr || (node->is_array() && node->as_array()->empty())) return;
  const std::string name = table_.FullName(key);
  if (!node->is_array_of_tables())
    return table_.Fail(*node, key, absl::StrCat("there can be several: write [[", name, "]]"));
  for (const toml::node& element : *node->as_array())
    Table{table_.file, *element.as_table(), name}.Read(read);
}

bool ConfigSection::Has(const char* key) const { return table_.values.contains(key); }

std::vector<std::string> ConfigSection::keys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : table_.values) keys.emplace_back(key.str());
  return keys;
}

void ConfigSection::Require(bool holds, const char* key, absl::string_view message) {
  if (holds) return;
  table_.RefuseUnknownKeys();
  table_.file.Fail((Has(key) ? *table_.values.get(key) : table_.values).source(),
                   absl::StrCat(table_.name, ": ", message));
}

absl::Status ReadToml(absl::string_view text, const std::string& path,
                      absl::FunctionRef<void(ConfigSection&)> read) {
  ConfigFile file = {path};
  try {
    const toml::table top = toml::parse(std::string_view(text.data(), text.size()));
    ConfigSection::Table{file, top}.Read(read);
  } catch (const toml::parse_error& error) {
    file.Fail(error.source(),
              absl::StrCat("this is not TOML: ", error.what(),
                           R"(. Write [section] or key = value, with "text" in quotes)"));
  }
  return file.mistake;
}

}  // namespace wideprof
