#include "userspace/client/inventory.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "userspace/base/text.h"
#include "userspace/client/endpoint.h"
#include "userspace/client/target_groups.h"

namespace wideprof::client {
namespace {

using Labels = std::map<std::string, std::string>;

constexpr size_t kMaxHosts = 200'000;
constexpr size_t kMaxLabels = 64;
// A group's labels are copied to each of its targets.
constexpr size_t kMaxLabelBytesInAll = 256 << 20;
constexpr char kSeparators[] = " \t,;";

absl::Status Refuse(const auto&... words) {
  return absl::InvalidArgumentError(Printable(absl::StrCat(words...)));
}

class HostList {
 public:
  absl::Status Add(absl::string_view target, const Labels& labels) {
    target = absl::StripAsciiWhitespace(target);
    ASSIGN_OR_RETURN(const std::string url, ParseHost(target));
    const auto [place, is_new] = index_of_url_.emplace(url, hosts_.size());
    if (is_new) hosts_.push_back({std::string(target), url});
    Labels& kept = hosts_[place->second].labels;
    for (const auto& [name, value] : labels) {
      label_bytes_ += sizeof(Labels::value_type) + name.size() + value.size();
      if (!absl::StartsWith(name, "__") && !value.empty()) kept.emplace(name, value);
    }
    if (kept.size() > kMaxLabels) return Refuse("a host may have ", kMaxLabels, " labels");
    if (hosts_.size() > kMaxHosts || label_bytes_ > kMaxLabelBytesInAll)
      return Refuse("there are too many hosts or labels. Split the inventory");
    return absl::OkStatus();
  }
  std::vector<InventoryHost> Take() { return std::move(hosts_); }

 private:
  std::vector<InventoryHost> hosts_;
  absl::flat_hash_map<std::string, size_t> index_of_url_;
  size_t label_bytes_ = 0;
};

absl::string_view TakeUntil(absl::string_view& text, absl::string_view ends) {
  const absl::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

// False at the line's end, or at its comment.
bool SkipSeparators(absl::string_view& line) {
  line.remove_prefix(std::min(line.find_first_not_of(kSeparators), line.size()));
  return !line.empty() && line[0] != '#';
}

absl::StatusOr<absl::string_view> TakeWord(absl::string_view& line, absl::string_view ends) {
  if (!absl::StartsWith(line, "\"") && !absl::StartsWith(line, "'")) return TakeUntil(line, ends);
  const absl::string_view quote = line.substr(0, 1);
  line.remove_prefix(1);
  const absl::string_view word = TakeUntil(line, quote);
  if (!absl::ConsumePrefix(&line, quote)) return Refuse("a ", quote, " is not closed");
  return word;
}

absl::Status ReadLine(absl::string_view line, HostList& hosts) {
  if (!SkipSeparators(line)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const absl::string_view host, TakeWord(line, absl::StrCat(kSeparators, "#")));
  Labels labels;
  while (SkipSeparators(line)) {
    const absl::string_view name = TakeUntil(line, absl::StrCat(kSeparators, "="));
    const auto is_plain = [](char c) {
      return absl::ascii_isalnum(c) || absl::StrContains("_-./", c);
    };
    if (!absl::ConsumePrefix(&line, "=") || name.empty() || !std::ranges::all_of(name, is_plain)) {
      return Refuse("\"", name.substr(0, 80),
                    "\" is not a label. Write one host on each line, and then any KEY=VALUE");
    }
    ASSIGN_OR_RETURN(const absl::string_view value, TakeWord(line, kSeparators));
    if (!labels.emplace(name, value).second) return Refuse("the label ", name, " is given twice");
  }
  return hosts.Add(host, labels);
}

enum class Form { kLines, kJson, kYaml };

// No host begins with "-", and only an IPv6 address with "[".
Form FormOf(absl::string_view text) {
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    if (line[0] == '-' || absl::StartsWith(line, "targets:") || absl::StartsWith(line, "%YAML"))
      return Form::kYaml;
    const bool is_address =
        line[0] == '[' && line.size() > 1 && (line[1] == ':' || absl::ascii_isxdigit(line[1]));
    if (is_address || (line[0] != '[' && line[0] != '{')) return Form::kLines;
    // A tool that writes YAML may put a comment above an empty list.
    return absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "#") ? Form::kYaml
                                                                          : Form::kJson;
  }
  return Form::kLines;
}

}  // namespace

absl::StatusOr<std::vector<InventoryHost>> ParseInventory(absl::string_view saved) {
  if (absl::StartsWith(saved, "\xff\xfe") || absl::StartsWith(saved, "\xfe\xff"))
    return Refuse("it is in UTF-16. Save it as UTF-8");
  const std::string text = absl::StrReplaceAll(absl::StripPrefix(saved, "\xef\xbb\xbf"),
                                               {{"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}});
  HostList hosts;
  const Form form = FormOf(text);
  if (form != Form::kLines) {
    const auto read = form == Form::kJson ? ReadJsonTargetGroups : ReadYamlTargetGroups;
    RETURN_IF_ERROR(read(text, [&](absl::string_view target, const Labels& labels) {
      return hosts.Add(target, labels);
    }));
    return hosts.Take();
  }
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (const absl::Status status = ReadLine(line, hosts); !status.ok())
      return WithContext(status, absl::StrCat("line ", number));
  }
  std::vector<InventoryHost> listed = hosts.Take();
  if (listed.empty()) return Refuse("it names no host");
  return listed;
}

absl::StatusOr<std::vector<InventoryHost>> ReadInventory(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxInventoryBytes));
  absl::StatusOr<std::vector<InventoryHost>> hosts = ParseInventory(text);
  RETURN_IF_ERROR(WithContext(hosts.status(), path));
  return hosts;
}

}  // namespace wideprof::client
