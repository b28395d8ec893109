#include "exporters/otlp/otlp.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "exporters/encoding/addresses.h"
#include "exporters/encoding/event_columns.h"
#include "exporters/encoding/packed_stacks.h"
#include "exporters/encoding/string_table.h"
#include "exporters/encoding/thread_labels.h"
#include "exporters/otlp/message_parts.h"
#include "userspace/base/huge_pages.h"

namespace wideprof {
namespace {

using protozero::pbf_writer;

enum RequestField { kResourceProfiles = 1, kDictionary };
enum DictionaryField {
  kMappings = 1,
  kLocations,
  kFunctions,
  kLinks,
  kStrings,
  kAttributes,
  kStacks
};
enum ResourceProfilesField { kResource = 1, kScopeProfiles };
enum ResourceField { kResourceAttribute = 1 };
enum ScopeProfilesField { kScope = 1, kProfile };
enum ScopeField { kScopeName = 1, kScopeVersion };
enum ProfileField { kSampleType = 1, kSample, kTime, kDuration, kPeriodType, kPeriod };
enum ValueTypeField { kType = 1, kUnit };
enum SampleField { kStackIndex = 1, kSampleAttributes, kValues = 4, kTimestamps };
enum StackField { kLocationIndexes = 1 };
enum MappingField { kStart = 1, kLimit, kFileOffset, kPath, kMappingAttributes };
enum LocationField { kMappingIndex = 1, kAddress, kLine, kLocationAttributes };
enum LineField { kFunctionIndex = 1, kLineNumber };
enum FunctionField { kName = 1, kFilename = 3 };
enum AttributeField { kKey = 1, kValue };
enum AnyValueField { kText = 1, kNumber = 3 };

std::string AnyValue(absl::string_view text) {
  std::string value;
  pbf_writer(value).add_string(kText, ValidUtf8(text));
  return value;
}

std::string AnyValue(uint32_t number) {
  std::string value;
  pbf_writer(value).add_uint32(kNumber, number);
  return value;
}

std::string ResourceOf(const Host& host) {
  std::map<std::string, std::string> facts = {
      {"host.name", host.name},
      {"host.arch", host.architecture == "x86_64"    ? "amd64"
                    : host.architecture == "aarch64" ? "arm64"
                                                     : host.architecture},
      {"host.cpu.model.name", host.platform},
      {"os.type", host.kernel.empty() ? "" : "linux"},
      {"os.description", host.kernel},
  };
  for (const auto& [key, value] : host.labels) {
    facts[key == "service" ? "service.name" : key == "version" ? "service.version" : key] = value;
  }
  std::string resource;
  for (const auto& fact : facts) {
    if (fact.first.empty() || fact.second.empty()) continue;
    AddMessage(resource, kResourceAttribute, [&](pbf_writer& attribute) {
      attribute.add_string(kKey, ValidUtf8(fact.first));
      attribute.add_message(kValue, AnyValue(fact.second));
    });
  }
  return resource;
}

class Encoder {
 public:
  Encoder(const Profile& profile, absl::Span<const Sample> samples)
      : profile_(profile),
        samples_(samples),
        events_(ColumnsOfEvents(profile, samples)),
        range_(RangeOfSamples(profile, samples)),
        stacks_(profile, samples) {
    for (const auto table : {kMappings, kLocations, kFunctions, kLinks, kAttributes, kStacks}) {
      pbf_writer(tables_[table]).add_message(table, "", 0);
    }
  }

  std::string Encode() {
    MessageParts scope;
    scope.Add(Scope());
    for (std::string& bytes : Profiles()) {
      MessageParts profile;
      profile.Add(std::move(bytes));
      scope.Add(kProfile, std::move(profile));
    }
    std::string facts;
    pbf_writer(facts).add_message(kResource, ResourceOf(profile_.header.host));
    MessageParts resource;
    resource.Add(std::move(facts));
    resource.Add(kScopeProfiles, std::move(scope));
    AddStacks();
    AddLocations();
    tables_[kStrings] = strings_.encoded();
    MessageParts dictionary;
    for (std::string& table : tables_) dictionary.Add(std::move(table));
    MessageParts request;
    request.Add(kResourceProfiles, std::move(resource));
    request.Add(kDictionary, std::move(dictionary));
    return request.Join();
  }

 private:
  static std::string Scope() {
    std::string scope;
    AddMessage(scope, kScope, [](pbf_writer& message) {
      message.add_string(kScopeName, "wideprof");
      message.add_string(kScopeVersion, WIDEPROF_VERSION);
    });
    return scope;
  }

  // Its index as a varint, so that attributes can be joined into a packed field.
  std::string Attribute(absl::string_view key, const std::string& value) {
    std::string message;
    pbf_writer(message).add_uint32(kKey, strings_.Id(key));
    pbf_writer(message).add_message(kValue, value);
    const auto [entry, added] = attribute_ids_.try_emplace(message, attribute_ids_.size() + 1);
    if (added) pbf_writer(tables_[kAttributes]).add_message(kAttributes, message);
    std::string index;
    protozero::add_varint_to_buffer(&index, entry->second);
    return index;
  }
  std::string TextAttribute(absl::string_view key, absl::string_view text) {
    return text.empty() ? "" : Attribute(key, AnyValue(text));
  }

  std::string AttributesOf(const Thread& thread) {
    std::string all = TextAttribute("process.executable.name", thread.process_name);
    all += TextAttribute("thread.name", thread.thread_name);
    all += TextAttribute("process.linux.cgroup", thread.cgroup);
    all += TextAttribute("container.id", thread.container);
    if (thread.pid != 0) all += Attribute("process.pid", AnyValue(thread.pid));
    if (thread.tid != 0) all += Attribute("thread.id", AnyValue(thread.tid));
    return all;
  }

  const std::string& AttributesOf(const Sample& sample) {
    const auto [entry, added] = sample_attributes_.try_emplace({sample.cpu, sample.end});
    if (added && has_moments_)
      entry->second = Attribute("cpu.logical_number", AnyValue(sample.cpu));
    if (added && sample.end != StackEnd::kComplete) {
      entry->second += TextAttribute("wideprof.stack_end", StackEndName(sample.end));
    }
    return entry->second;
  }

  std::string ProfileHead(const EventColumns::Column& column) {
    std::string head;
    for (const ProfileField field : {kSampleType, kPeriodType}) {
      AddMessage(head, field, [&](pbf_writer& type) {
        type.add_uint32(kType, strings_.Id(column.event->name));
        type.add_uint32(kUnit, strings_.Id(column.event->unit));
      });
    }
    pbf_writer fields(head);
    fields.add_fixed64(kTime, range_.start_unix_ns);
    fields.add_uint64(kDuration, range_.end_unix_ns - range_.start_unix_ns);
    fields.add_uint64(kPeriod, column.period);
    return head;
  }

  std::vector<std::string> Profiles() {
    // Sums have neither a time nor a CPU, and all samples should have the same shape.
    has_moments_ =
        absl::c_any_of(profile_.samples, [](const Sample& s) { return s.time_us != 0; }) &&
        absl::c_all_of(samples_, [](const Sample& sample) { return sample.count == 1; });
    std::vector<std::string> profiles;
    profiles.reserve(events_.columns.size());
    for (const auto& column : events_.columns) profiles.push_back(ProfileHead(column));
    if (profiles.size() == 1) ReserveInHugePages(profiles[0], 40 * samples_.size());
    ThreadLabels threads(profile_, [this](const Thread& thread) { return AttributesOf(thread); });
    const auto key = [&](const Sample& sample) {
      return uint64_t{threads.Of(sample.thread)} << 32 |
             events_.column_of_event[sample.event] << 24 | (has_moments_ ? sample.cpu << 8 : 0) |
             static_cast<uint8_t>(sample.end);
    };
    std::string message;
    std::string packed;
    stacks_.ForEachGroup(key, [&](size_t stack, absl::Span<const Sample> group) {
      message.clear();
      pbf_writer fields(message);
      fields.add_uint64(kStackIndex, IndexOfStack(stack));
      packed = threads.TextOf(group[0].thread);
      fields.add_bytes(kSampleAttributes, packed += AttributesOf(group[0]));
      AddValues(group, fields, packed);
      pbf_writer(profiles[events_.column_of_event[group[0].event]]).add_message(kSample, message);
    });
    return profiles;
  }

  void AddValues(absl::Span<const Sample> group, pbf_writer& fields, std::string& packed) const {
    packed.clear();
    if (!has_moments_) {
      uint64_t sum = 0;
      for (const Sample& sample : group) sum += sample.weight;
      protozero::add_varint_to_buffer(&packed, sum);
      return fields.add_bytes(kValues, packed);
    }
    for (const Sample& sample : group) protozero::add_varint_to_buffer(&packed, sample.weight);
    fields.add_bytes(kValues, packed);
    packed.clear();
    for (const Sample& sample : group) {
      const int64_t unix_ns = profile_.header.start_unix_ns + sample.time_us * 1000;
      packed.append(reinterpret_cast<const char*>(&unix_ns), sizeof unix_ns);
    }
    fields.add_bytes(kTimestamps, packed);
  }

  // The empty stack is entry 0. Stacks are asked for in order.
  size_t IndexOfStack(size_t stack) {
    has_passed_empty_ |= stacks_[stack].empty();
    return stacks_[stack].empty() ? 0 : stack + !has_passed_empty_;
  }

  void AddStacks() {
    ReserveInHugePages(tables_[kStacks], stacks_.total_bytes() + 8 * stacks_.size());
    std::string message;
    for (size_t stack = 0; stack < stacks_.size(); ++stack) {
      if (stacks_[stack].empty()) continue;
      message.clear();
      pbf_writer(message).add_bytes(kLocationIndexes, stacks_[stack].data(), stacks_[stack].size());
      pbf_writer(tables_[kStacks]).add_message(kStacks, message);
    }
  }

  uint32_t FunctionIndex(const SourceLocation& source) {
    const std::pair key(strings_.IdOfShared(source.function), strings_.IdOfShared(source.file));
    const auto [entry, added] = function_ids_.try_emplace(key, function_ids_.size() + 1);
    if (added) {
      AddMessage(tables_[kFunctions], kFunctions, [&](pbf_writer& function) {
        function.add_uint32(kName, key.first);
        function.add_uint32(kFilename, key.second);
      });
    }
    return entry->second;
  }

  void AddLocations() {
    const auto [mappings, places] = PlaceFrames(profile_, stacks_.frames());
    std::vector<std::string> frame_types;
    for (const Addresses::Mapping& mapping : mappings) {
      const Binary& binary = profile_.binaries[mapping.binary];
      frame_types.push_back(
          TextAttribute("profile.frame.type", binary.kind == Binary::Kind::kKernel    ? "kernel"
                                              : binary.kind == Binary::Kind::kRuntime ? ""
                                                                                      : "native"));
      AddMessage(tables_[kMappings], kMappings, [&](pbf_writer& message) {
        message.add_uint64(kStart, mapping.start);
        message.add_uint64(kLimit, mapping.limit);
        message.add_uint64(kFileOffset, mapping.file_offset);
        message.add_uint32(kPath, strings_.Id(binary.path));
        message.add_bytes(kMappingAttributes,
                          TextAttribute("process.executable.build_id.gnu", binary.build_id));
      });
    }
    for (size_t i = 0; i < places.size(); ++i) {
      pbf_writer table(tables_[kLocations]);
      pbf_writer location(table, kLocations);
      location.add_uint32(kMappingIndex, places[i].mapping);
      location.add_uint64(kAddress, places[i].address);
      for (const SourceLocation& source : profile_.frames[stacks_.frames()[i]].locations) {
        pbf_writer line(location, kLine);
        line.add_uint32(kFunctionIndex, FunctionIndex(source));
        if (source.line != 0) line.add_uint32(kLineNumber, source.line);
      }
      location.add_bytes(kLocationAttributes, frame_types[places[i].mapping - 1]);
    }
  }

  const Profile& profile_;
  const absl::Span<const Sample> samples_;
  const EventColumns events_;
  const TimeRange range_;
  const PackedStacks stacks_;
  std::array<std::string, kStacks + 1> tables_;  // by field number
  StringTable strings_{kStrings};
  bool has_moments_ = false;
  bool has_passed_empty_ = false;
  absl::flat_hash_map<std::string, uint32_t> attribute_ids_;
  absl::flat_hash_map<std::pair<uint16_t, StackEnd>, std::string> sample_attributes_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> function_ids_;
};

}  // namespace

std::string EncodeOtlp(const Profile& profile, absl::Span<const Sample> samples) {
  return Encoder(profile, samples).Encode();
}

}  // namespace wideprof
