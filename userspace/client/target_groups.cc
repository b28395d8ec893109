#include "userspace/client/target_groups.h"

#include <yaml.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "userspace/base/shared_library.h"

#define YAML_(function) WIDEPROF_FUNCTION_IN(library, function)

namespace wideprof::client {
namespace {

// Takes either parser's events as they come, so that each has its line and nothing nests deeper
// than [{"targets": [...], "labels": {...}}].
class GroupReader {
 public:
  enum class Event { kList, kMap, kEnd, kText, kNull };

  explicit GroupReader(OnTarget on_target) : on_target_(on_target) {}

  // These return false once there is a failure.
  bool Take(Event event, absl::string_view text, size_t line);
  bool Fail(size_t line, absl::string_view cause) {
    status_.Update(absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", cause)));
    return false;
  }
  const absl::Status& status() const { return status_; }

 private:
  enum class Place {
    kTop,
    kGroups,
    kGroup,
    kBeforeTargets,
    kTargets,
    kBeforeLabels,
    kLabels,
    kValue
  };

  bool Go(Place place) {
    place_ = place;
    return true;
  }
  bool EndGroup();

  const OnTarget on_target_;
  absl::Status status_;
  Place place_ = Place::kTop;
  std::vector<std::pair<std::string, size_t>> targets_;  // each with its line
  std::map<std::string, std::string> labels_;
  std::string label_;
};

bool GroupReader::Take(Event event, absl::string_view text, size_t line) {
  using enum Event;
  using enum Place;
  switch (place_) {
    case kTop:
      if (event == kNull) return Fail(line, "it names no host. To mean that, write []");
      if (event == kList) return Go(kGroups);
      return Fail(line, R"(write a list of groups, such as [{"targets": ["web1:7460"]}])");
    case kGroups:
      if (event == kMap || event == kEnd) return Go(event == kMap ? kGroup : kTop);
      return Fail(line, R"(write a group, such as {"targets": ["web1:7460"]})");
    case kGroup:
      if (event == kEnd) return EndGroup();
      if (text == "targets") return Go(kBeforeTargets);
      if (text == "labels") return Go(kBeforeLabels);
      return Fail(line, absl::StrCat("\"", text.substr(0, 80),
                                     R"(" is unknown: a group has "targets" and "labels")"));
    case kBeforeTargets:
      if (event == kList || event == kNull) return Go(event == kList ? kTargets : kGroup);
      return Fail(line, R"(write the targets as a list, such as ["web1:7460"])");
    case kTargets:
      if (event == kEnd) return Go(kGroup);
      targets_.emplace_back(text, line);
      return event == kText || Fail(line, R"(write a target as text, such as "web1:7460")");
    case kBeforeLabels:
      if (event == kMap || event == kNull) return Go(event == kMap ? kLabels : kGroup);
      return Fail(line, R"(write the labels as a map, such as {"service": "web"})");
    case kLabels:
      label_ = std::string(text);
      if (event == kText || event == kEnd) return Go(event == kText ? kValue : kGroup);
      return Fail(line, "write a label's name as text");
    case kValue:
      labels_[label_] = std::string(text);
      if (event == kText || event == kNull) return Go(kLabels);
      return Fail(line, "write a label's value as text");
  }
  return false;
}

bool GroupReader::EndGroup() {
  for (const auto& [target, line] : std::exchange(targets_, {})) {
    if (const absl::Status status = on_target_(target, labels_); !status.ok())
      return Fail(line, status.message());
  }
  labels_.clear();
  return Go(Place::kGroups);
}

// The methods are those that nlohmann::json::sax_parse calls.
class JsonEvents {
 public:
  using Event = GroupReader::Event;

  JsonEvents(absl::string_view text, GroupReader& reader)
      : text_(text), stream_(std::string(text)), reader_(reader) {}
  void Run() { nlohmann::json::sax_parse(stream_, this); }

  bool null() { return Take(Event::kNull); }
  bool boolean(bool value) { return Take(Event::kText, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return Take(Event::kText, absl::StrCat(value)); }
  bool number_unsigned(uint64_t value) { return Take(Event::kText, absl::StrCat(value)); }
  bool number_float(double /*value*/, const std::string& text) { return Take(Event::kText, text); }
  bool string(const std::string& text) { return Take(Event::kText, text); }
  bool key(const std::string& text) { return Take(Event::kText, text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(size_t /*size*/) { return Take(Event::kMap); }
  bool start_array(size_t /*size*/) { return Take(Event::kList); }
  bool end_object() { return Take(Event::kEnd); }
  bool end_array() { return Take(Event::kEnd); }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const std::exception& error) {
    const absl::string_view what = error.what();
    return reader_.Fail(
        Line(),
        absl::StrCat("this is not JSON", what.substr(std::min(what.find(": "), what.size()), 200)));
  }

 private:
  bool Take(Event event, absl::string_view text = "") { return reader_.Take(event, text, Line()); }
  // Of the last character that was read.
  size_t Line() {
    const size_t read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ + 1 < read; ++counted_) line_ += text_[counted_] == '\n';
    return line_;
  }

  const absl::string_view text_;
  std::istringstream stream_;
  GroupReader& reader_;
  size_t counted_ = 0;
  size_t line_ = 1;
};

bool TakeYamlEvent(const yaml_event_t& event, GroupReader& reader) {
  using enum GroupReader::Event;
  const size_t line = event.start_mark.line + 1;
  switch (event.type) {
    case YAML_SEQUENCE_START_EVENT:
      return reader.Take(kList, "", line);
    case YAML_MAPPING_START_EVENT:
      return reader.Take(kMap, "", line);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
      return reader.Take(kEnd, "", line);
    case YAML_SCALAR_EVENT: {
      const auto& scalar = event.data.scalar;
      const absl::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
      const bool is_null = scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                           (text.empty() || text == "~" || text == "null");
      return is_null ? reader.Take(kNull, "", line) : reader.Take(kText, text, line);
    }
    case YAML_ALIAS_EVENT:
      return reader.Fail(line, "an alias is not read. Write its value out");
    default:
      return event.type != YAML_STREAM_END_EVENT;
  }
}

}  // namespace

absl::Status ReadJsonTargetGroups(absl::string_view text, OnTarget on_target) {
  GroupReader reader(on_target);
  JsonEvents(text, reader).Run();
  return reader.status();
}

absl::Status ReadYamlTargetGroups(absl::string_view text, OnTarget on_target) {
  static void* const library = dlopen("libyaml-0.so.2", RTLD_LAZY);
  if (library == nullptr) return absl::UnavailableError("reading YAML needs libyaml-0-2");
  GroupReader reader(on_target);
  yaml_parser_t parser;
  YAML_(yaml_parser_initialize)(&parser);
  const absl::Cleanup release = [&] { YAML_(yaml_parser_delete)(&parser); };
  YAML_(yaml_parser_set_input_string)
  (&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  const auto parse = YAML_(yaml_parser_parse);
  const auto release_event = YAML_(yaml_event_delete);
  for (bool goes_on = true; goes_on;) {
    yaml_event_t event;
    goes_on = parse(&parser, &event) != 0
                  ? TakeYamlEvent(event, reader)
                  : reader.Fail(parser.problem_mark.line + 1,
                                absl::StrCat("this is not YAML: ",
                                             absl::NullSafeStringView(parser.problem)));
    release_event(&event);
  }
  return reader.status();
}

}  // namespace wideprof::client
