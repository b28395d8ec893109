#include "exporters/pprof/writer.h"

#include <algorithm>
#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "exporters/encoding/addresses.h"
#include "exporters/encoding/gzip.h"
#include "exporters/encoding/packed_stacks.h"
#include "exporters/encoding/string_table.h"
#include "exporters/encoding/thread_labels.h"
#include "exporters/pprof/format.h"
#include "userspace/analysis/frame_keys.h"
#include "userspace/base/huge_pages.h"

namespace wideprof {
namespace pprof {
namespace {

using protozero::pbf_writer;

class Encoder {
 public:
  Encoder(const Profile& profile, absl::Span<const Sample> samples, const PprofOptions& options)
      : profile_(profile),
        samples_(samples),
        options_(options),
        events_(ColumnsOfEvents(profile, samples)),
        stacks_(profile, samples) {}

  std::string Encode() {
    ReserveInHugePages(out_, stacks_.total_bytes() + 96 * samples_.size());
    AddSampleTypes();
    AddSamples();
    AddLocations();
    AddFacts();
    out_ += strings_.encoded();
    return std::move(out_);
  }

 private:
  struct MappingFlags {
    bool all_named = true;
    bool has_lines = false;
  };

  std::string TypeName(const Event& event) const {
    std::string name = event.name;
    if (options_.for_pyroscope)
      std::ranges::replace_if(name, std::not_fn(absl::ascii_isalnum), '_');
    return name;
  }

  void AddValueType(ProfileField field, absl::string_view type, absl::string_view unit) {
    AddMessage(out_, field, [&](pbf_writer& message) {
      message.add_uint32(kType, strings_.Id(type));
      message.add_uint32(kUnit, strings_.Id(unit));
    });
  }

  // Readers show the last type unless told otherwise, so the first event comes last.
  void AddSampleTypes() {
    value_of_column_.resize(events_.columns.size());
    for (size_t column = events_.columns.size(); column-- > 0;) {
      const Event& event = *events_.columns[column].event;
      if (event.has_sample_counts) {
        // Pyroscope takes a type named "samples" for CPU time.
        const std::string prefix = event.name == "cpu" ? "" : TypeName(event) + "_";
        AddValueType(kSampleType, absl::StrCat(prefix, kSamples), "count");
        ++value_count_;
      }
      AddValueType(kSampleType, TypeName(event), event.unit);
      value_of_column_[column] = value_count_++;
    }
    if (events_.columns.empty()) return;
    const auto& [first, period] = events_.columns[0];
    AddValueType(kPeriodType, TypeName(*first), first->unit);
    pbf_writer(out_).add_uint64(kPeriod, period);
    pbf_writer(out_).add_uint32(kDefaultSampleType, strings_.Id(TypeName(*first)));
  }

  void AddLabel(std::string& labels, absl::string_view key, absl::string_view text) {
    if (key.empty() || text.empty()) return;
    AddMessage(labels, kLabel, [&](pbf_writer& label) {
      label.add_uint32(kKey, strings_.Id(key));
      label.add_uint32(kText, strings_.Id(text));
    });
  }

  // Without a unit, readers drop a label of 0.
  void AddLabel(std::string& labels, absl::string_view key, uint32_t number) {
    AddMessage(labels, kLabel, [&](pbf_writer& label) {
      label.add_uint32(kKey, strings_.Id(key));
      label.add_uint32(kNumber, number);
      label.add_uint32(kNumberUnit, strings_.Id("id"));
    });
  }

  std::string LabelsOf(const Thread& thread) {
    std::string labels;
    AddLabel(labels, kProcessLabel, thread.process_name);
    AddLabel(labels, kContainerLabel, thread.container);
    if (options_.for_pyroscope) return labels;
    AddLabel(labels, kThreadLabel, thread.thread_name);
    AddLabel(labels, kCgroupLabel, thread.cgroup);
    if (thread.pid != 0) AddLabel(labels, kPidLabel, thread.pid);
    if (thread.tid != 0) AddLabel(labels, kTidLabel, thread.tid);
    AddLabel(labels, kHostLabel, profile_.header.host.name);
    for (const auto& [key, value] : profile_.header.host.labels) {
      AddLabel(labels, absl::c_linear_search(kOwnLabels, key) ? "label_" + key : key, value);
    }
    return labels;
  }

  // The labels that vary within a thread. Summed and imported samples are of no one CPU.
  const std::string& LabelsOf(const Sample& sample) {
    const auto [entry, added] = sample_labels_.try_emplace({sample.cpu, sample.end});
    if (added && !options_.for_pyroscope) {
      if (has_cpus_) AddLabel(entry->second, kCpuLabel, sample.cpu);
      if (sample.end != StackEnd::kComplete) {
        AddLabel(entry->second, kStackEndLabel, StackEndName(sample.end));
      }
    }
    return entry->second;
  }

  void AddSamples() {
    has_cpus_ =
        (profile_.header.host.cpus != 0 &&
         absl::c_all_of(samples_, [](const Sample& sample) { return sample.count == 1; })) ||
        absl::c_any_of(samples_, [](const Sample& sample) { return sample.cpu != 0; });
    ThreadLabels threads(profile_, [this](const Thread& thread) { return LabelsOf(thread); });
    const auto key = [&](const Sample& sample) {
      const uint32_t own = sample.cpu << 8 | static_cast<uint8_t>(sample.end);
      return uint64_t{threads.Of(sample.thread)} << 32 | (options_.for_pyroscope ? 0 : own);
    };
    std::vector<uint64_t> values(value_count_);
    std::string packed;
    std::string message;
    stacks_.ForEachGroup(key, [&](size_t stack, absl::Span<const Sample> group) {
      std::ranges::fill(values, 0);
      for (const Sample& sample : group) {
        const uint32_t column = events_.column_of_event[sample.event];
        const size_t at = value_of_column_[column];
        values[at] += sample.weight;
        if (events_.columns[column].event->has_sample_counts) values[at - 1] += sample.count;
      }
      packed.clear();
      for (const uint64_t value : values) protozero::add_varint_to_buffer(&packed, value);
      message.clear();
      pbf_writer fields(message);
      fields.add_bytes(kLocationIds, stacks_[stack].data(), stacks_[stack].size());
      fields.add_bytes(kValues, packed);
      message += threads.TextOf(group[0].thread);
      message += LabelsOf(group[0]);
      pbf_writer(out_).add_message(kSample, message);
    });
  }

  uint32_t FunctionId(const SharedText& name, const SharedText& file) {
    const std::pair key(strings_.IdOfShared(name), strings_.IdOfShared(file));
    const auto [entry, added] = function_ids_.try_emplace(key, function_ids_.size() + 1);
    if (added) {
      // With a system name, pprof would demangle again, and cut the parameters off.
      AddMessage(functions_, kFunction, [&, id = entry->second](pbf_writer& function) {
        function.add_uint32(kFunctionId, id);
        function.add_uint32(kName, key.first);
        function.add_uint32(kFilename, key.second);
      });
    }
    return entry->second;
  }

  void AddLines(const Frame& frame, pbf_writer& location, MappingFlags& flags) {
    const auto add = [&](const SharedText& name, const SharedText& file, uint32_t number) {
      pbf_writer line(location, kLine);
      line.add_uint32(kLineFunction, FunctionId(name, file));
      if (number != 0) line.add_uint32(kLineNumber, number);
      flags.has_lines |= number != 0;
    };
    for (const auto& [function, file, line] : frame.locations) add(function, file, line);
    if (!frame.locations.empty()) return;
    const Binary& binary = profile_.binaries[frame.binary];
    if (options_.raw && binary.kind == Binary::Kind::kFile) {
      flags.all_named = false;
    } else {
      add(UnnamedLabel(binary, frame.function_offset), "", 0);
    }
  }

  void AddLocations() {
    const auto [mappings, places] = PlaceFrames(profile_, stacks_.frames());
    std::vector<MappingFlags> flags(mappings.size());
    for (size_t i = 0; i < places.size(); ++i) {
      pbf_writer parent(out_);
      pbf_writer location(parent, kLocation);
      location.add_uint64(kLocationId, i + 1);
      location.add_uint32(kLocationMapping, places[i].mapping);
      location.add_uint64(kAddress, places[i].address);
      AddLines(profile_.frames[stacks_.frames()[i]], location, flags[places[i].mapping - 1]);
    }
    out_ += functions_;
    for (size_t i = 0; i < mappings.size(); ++i) AddMapping(i + 1, mappings[i], flags[i]);
  }

  void AddMapping(uint64_t id, const Addresses::Mapping& mapping, MappingFlags flags) {
    const Binary& binary = profile_.binaries[mapping.binary];
    AddMessage(out_, kMapping, [&](pbf_writer& message) {
      message.add_uint64(kMappingId, id);
      message.add_uint64(kStart, mapping.start);
      message.add_uint64(kLimit, mapping.limit);
      message.add_uint64(kFileOffset, mapping.file_offset);
      message.add_uint32(kPath, strings_.Id(binary.path));
      message.add_uint32(kBuildId, strings_.Id(binary.build_id));
      message.add_bool(kHasFunctions, flags.all_named);
      for (const MappingField field : {kHasFilenames, kHasLineNumbers, kHasInlineFrames}) {
        message.add_bool(field, flags.all_named && flags.has_lines);
      }
    });
  }

  void AddFacts() {
    const TimeRange range = options_.range ? *options_.range : RangeOfSamples(profile_, samples_);
    pbf_writer fields(out_);
    fields.add_int64(kTimeNanos, range.start_unix_ns);
    fields.add_int64(kDurationNanos, range.end_unix_ns - range.start_unix_ns);
    // pprof prints them as they are.
    for (const std::string& notice : profile_.totals.notices) {
      fields.add_uint32(kComment, strings_.Id(Printable(notice)));
    }
  }

  const Profile& profile_;
  const absl::Span<const Sample> samples_;
  const PprofOptions& options_;
  const EventColumns events_;
  const PackedStacks stacks_;
  std::string out_;
  StringTable strings_{kString};
  std::vector<size_t> value_of_column_;  // where its weight is; a count comes just before
  size_t value_count_ = 0;
  bool has_cpus_ = false;
  absl::flat_hash_map<std::pair<uint16_t, StackEnd>, std::string> sample_labels_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> function_ids_;
  std::string functions_;
};

}  // namespace
}  // namespace pprof

std::string EncodePprof(const Profile& profile, absl::Span<const Sample> samples,
                        const PprofOptions& options) {
  return pprof::Encoder(profile, samples, options).Encode();
}

std::string WritePprof(const Profile& profile, const PprofOptions& options) {
  return Gzip(EncodePprof(profile, profile.samples, options));
}

}  // namespace wideprof
