#include "exporters/pprof/reader.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "exporters/encoding/addresses.h"
#include "exporters/encoding/reading.h"
#include "exporters/pprof/fields.h"
#include "exporters/pprof/format.h"
#include "exporters/pprof/sample_types.h"
#include "userspace/base/huge_pages.h"
#include "userspace/base/text.h"

namespace wideprof {
namespace pprof {
namespace {

constexpr size_t kMaxLines = 128;
// Far enough from overflow that times can be added.
constexpr uint64_t kMaxTimeNs = uint64_t{1} << 62;

// Ids are arbitrary, but nearly always count from 1.
class Indexes {
 public:
  void Add(uint64_t id) {
    if (id == size_ + 1 && others_.empty()) {
      ++in_order_;
    } else {
      Require(id > in_order_ && others_.try_emplace(id, size_).second, "an id is 0 or repeated");
    }
    ++size_;
  }
  uint32_t operator[](uint64_t id) const {
    if (id - 1 < in_order_) return id - 1;
    const auto found = others_.find(id);
    Require(found != others_.end(), "it refers to an id that it lacks");
    return found->second;
  }

 private:
  uint32_t size_ = 0;
  uint32_t in_order_ = 0;
  absl::flat_hash_map<uint64_t, uint32_t> others_;
};

Binary::Kind KindOf(absl::string_view path, uint64_t start) {
  if (path == "[vdso]" || path == "[vsyscall]") return Binary::Kind::kVdso;
  if (start >= kKernelStart || absl::StartsWith(path, "[kernel")) return Binary::Kind::kKernel;
  if (path == "[anon]" || path == "//anon") return Binary::Kind::kAnonymous;
  return path.empty() || path[0] == '[' ? Binary::Kind::kRuntime : Binary::Kind::kFile;
}

class Decoder {
 public:
  explicit Decoder(absl::string_view bytes)
      : bytes_(bytes), allowance_(MemoryAllowedFor(bytes.size())) {}

  Profile Decode() {
    ForEach(bytes_, kString, [this](absl::string_view text) {
      Charge(2 * sizeof text);
      strings_.push_back(text);
    });
    Require(!strings_.empty() && strings_[0].empty(), "it has no table of strings");
    AddHeader();
    ForEach(bytes_, kMapping, [this](absl::string_view message) { AddMapping(message); });
    ForEach(bytes_, kFunction, [this](absl::string_view message) { AddFunction(message); });
    ForEach(bytes_, kLocation, [this](absl::string_view message) { AddLocation(message); });
    ReserveInHugePages(profile_.stack_nodes, bytes_.size() / 4);
    ForEach(bytes_, kSample, [this](absl::string_view message) { AddSample(message); });
    AddEvents();
    return std::move(profile_);
  }

 private:
  struct Mapping {
    BinaryId binary;
    uint64_t offset_of_zero;
  };
  struct Function {
    uint64_t name;
    uint64_t file;
  };

  void Charge(uint64_t bytes) {
    Require(bytes <= allowance_, "it needs more memory than a file of its size may");
    allowance_ -= bytes;
  }

  // Whoever asks may copy it.
  absl::string_view Text(uint64_t index) {
    Require(index < strings_.size(), "it refers to a string that it lacks");
    Charge(strings_[index].size());
    return strings_[index];
  }

  ValueType TypeOf(absl::string_view message) {
    const Numbers fields = NumbersOf(message);
    return {Text(fields[kType]), Text(fields[kUnit])};
  }

  void AddHeader() {
    const Numbers facts = NumbersOf(bytes_);
    if (facts[kTimeNanos] < kMaxTimeNs) profile_.header.start_unix_ns = facts[kTimeNanos];
    if (facts[kDurationNanos] < kMaxTimeNs) profile_.totals.duration_ns = facts[kDurationNanos];
    std::vector<ValueType> types;
    ForEach(bytes_, kSampleType, [&](absl::string_view message) {
      Require(types.size() < kMaxEvents, "it has more than 256 sample types");
      types.push_back(TypeOf(message));
    });
    Require(!types.empty(), "it has no sample types");
    ValueType period_type;
    ForEach(bytes_, kPeriodType, [&](absl::string_view message) { period_type = TypeOf(message); });
    value_count_ = types.size();
    sources_ =
        EventsOfSampleTypes(types, Text(facts[kDefaultSampleType]), period_type, facts[kPeriod]);
    sums_.resize(sources_.size());
    is_negative_.resize(sources_.size());
  }

  BinaryId BinaryOf(absl::string_view path, absl::string_view build_id, uint64_t start) {
    const auto [entry, added] = binary_ids_.try_emplace({path, build_id}, binary_ids_.size());
    if (added) {
      Charge(2 * sizeof(Binary));
      // A build ID becomes part of paths and URLs.
      const bool is_hex = std::ranges::all_of(build_id, absl::ascii_isxdigit) &&
                          build_id.size() % 2 == 0 && build_id.size() <= 128;
      profile_.binaries.push_back(
          {KindOf(path, start), std::string(path), is_hex ? absl::AsciiStrToLower(build_id) : ""});
    }
    return entry->second;
  }

  void AddMapping(absl::string_view message) {
    const Numbers fields = NumbersOf(message);
    Charge(4 * sizeof(Mapping));
    mapping_indexes_.Add(fields[kMappingId]);
    mappings_.push_back({BinaryOf(Text(fields[kPath]), Text(fields[kBuildId]), fields[kStart]),
                         fields[kFileOffset] - fields[kStart]});
  }

  void AddFunction(absl::string_view message) {
    const Numbers fields = NumbersOf(message);
    Charge(4 * sizeof(Function));
    function_indexes_.Add(fields[kFunctionId]);
    functions_.push_back(
        {fields[kName] != 0 ? fields[kName] : fields[kSystemName], fields[kFilename]});
  }

  void AddLocation(absl::string_view message) {
    const Numbers fields = NumbersOf(message);
    Charge(sizeof(Frame));
    location_indexes_.Add(fields[kLocationId]);
    const Mapping mapping = fields[kLocationMapping] == 0
                                ? Mapping{BinaryOf("[unknown]", "", 0), 0}
                                : mappings_[mapping_indexes_[fields[kLocationMapping]]];
    Frame& frame = profile_.frames.emplace_back(
        Frame{mapping.binary, fields[kAddress] + mapping.offset_of_zero});
    ForEach(message, kLine, [&](absl::string_view bytes) {
      const Numbers line = NumbersOf(bytes);
      if (line[kLineFunction] == 0) return;
      const Function& function = functions_[function_indexes_[line[kLineFunction]]];
      if (function.name == 0) return;
      Require(frame.locations.size() < kMaxLines, "a location has more than 128 lines");
      Charge(sizeof(SourceLocation));
      frame.locations.push_back({std::string(Text(function.name)), std::string(Text(function.file)),
                                 static_cast<uint32_t>(line[kLineNumber])});
    });
  }

  // A sample with its thread, CPU and end. Labels that all samples share become the profile's.
  Sample SampleWithLabels(absl::string_view message) {
    Sample sample;
    Thread thread;
    std::map<std::string, std::string> others;
    std::string key_of_thread;
    ForEach(message, kLabel, [&](absl::string_view bytes) {
      const Numbers label = NumbersOf(bytes);
      const absl::string_view key = Text(label[kKey]);
      const absl::string_view text = Text(label[kText]);
      if (key == kCpuLabel) {
        sample.cpu = label[kNumber];
      } else if (key == kStackEndLabel) {
        for (uint8_t end = 0; end < kStackEndCount; ++end) {
          if (text == StackEndName(StackEnd{end})) sample.end = StackEnd{end};
        }
      } else if (key == kPidLabel || key == kTidLabel) {
        (key == kPidLabel ? thread.pid : thread.tid) = label[kNumber];
        absl::StrAppend(&key_of_thread, bytes);
      } else if (std::string* const fact = key == kProcessLabel     ? &thread.process_name
                                           : key == kThreadLabel    ? &thread.thread_name
                                           : key == kCgroupLabel    ? &thread.cgroup
                                           : key == kContainerLabel ? &thread.container
                                                                    : nullptr) {
        *fact = std::string(text);
        absl::StrAppend(&key_of_thread, bytes);
      } else if (!text.empty()) {
        Charge(128);
        others.emplace(key, text);
      }
    });
    std::map<std::string, std::string>& shared = profile_.header.host.labels;
    if (profile_.threads.empty()) shared = others;
    std::erase_if(shared, [&](const auto& label) { return others[label.first] != label.second; });
    const auto [entry, added] = thread_ids_.try_emplace(key_of_thread, thread_ids_.size());
    if (added) {
      Charge(2 * sizeof(Thread));
      if (thread.process_name.empty()) thread.process_name = MainProgram();
      profile_.threads.push_back(std::move(thread));
    }
    sample.thread = entry->second;
    return sample;
  }

  // By convention, the first mapping.
  std::string MainProgram() {
    const absl::string_view name = mappings_.empty() ? "" : BaseName(profile_.binaries[0].path);
    Charge(name.size());
    return name.empty() ? "[unknown]" : std::string(name);
  }

  void AddSample(absl::string_view message) {
    frames_.clear();
    values_.clear();
    labels_.clear();
    for (protozero::pbf_reader field = FieldsOf(message); field.next();) {
      if (field.tag() == kLocationIds) {
        TakeNumbers(field, [this](uint64_t id) { frames_.push_back(location_indexes_[id]); });
      } else if (field.tag() == kValues) {
        TakeNumbers(field, [this](uint64_t value) { values_.push_back(value); });
      } else if (field.tag() == kLabel) {
        const absl::string_view label = TakeBytes(field);
        labels_.append(label.data(), label.size()).push_back('\0');
      } else {
        field.skip();
      }
    }
    Require(values_.size() == value_count_, "a sample has the wrong number of values");
    const auto [entry, added] = sample_of_labels_.try_emplace(labels_);
    if (added) entry->second = SampleWithLabels(message);
    Sample sample = entry->second;
    std::ranges::reverse(frames_);
    stacks_.SetStack(frames_, sample);
    for (size_t id = 0; id < sources_.size(); ++id) {
      const uint64_t value = values_[sources_[id].weight_column];
      is_negative_[id] |= value > INT64_MAX;
      if (value == 0 || is_negative_[id]) continue;
      Require(value <= (INT64_MAX - sums_[id]) / sources_[id].scale, "its values are too large");
      sums_[id] += sample.weight = value * sources_[id].scale;
      sample.event = id;
      sample.count = sources_[id].CountOf(values_);
      Charge(sizeof sample);
      profile_.samples.push_back(sample);
    }
  }

  void AddEvents() {
    ProfileHeader& header = profile_.header;
    std::vector<EventId> kept_ids;
    for (size_t id = 0; id < sources_.size(); ++id) {
      kept_ids.push_back(header.events.size());
      if (!is_negative_[id]) {
        header.events.push_back(sources_[id].event);
      } else {
        profile_.totals.notices.push_back(
            absl::StrCat(sources_[id].event.name, " has negative values, and is left out"));
      }
    }
    Require(!header.events.empty(),
            "its values are differences. Give the two profiles to wideprof diff");
    std::erase_if(profile_.samples, [&](const Sample& each) { return is_negative_[each.event]; });
    for (Sample& sample : profile_.samples) sample.event = kept_ids[sample.event];
    profile_.totals.unsampled.resize(header.events.size());
    if (auto host = header.host.labels.extract(std::string(kHostLabel))) {
      header.host.name = std::move(host.mapped());
    }
  }

  const absl::string_view bytes_;
  uint64_t allowance_;
  Profile profile_;
  StackBuilder stacks_{profile_};
  std::vector<absl::string_view> strings_;
  size_t value_count_ = 0;
  std::vector<EventSource> sources_;
  std::vector<uint64_t> sums_;
  std::vector<char> is_negative_;
  Indexes mapping_indexes_, function_indexes_, location_indexes_;
  std::vector<Mapping> mappings_;
  std::vector<Function> functions_;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, BinaryId> binary_ids_;
  absl::flat_hash_map<std::string, ThreadId> thread_ids_;
  absl::flat_hash_map<std::string, Sample> sample_of_labels_;
  // Of the current sample, and kept for their capacity.
  std::vector<FrameId> frames_;
  std::vector<uint64_t> values_;
  std::string labels_;
};

}  // namespace
}  // namespace pprof

bool MayBePprof(absl::string_view start) {
  if (!StartsAsBinary(start)) return false;
  const auto field = static_cast<uint8_t>(start[0]) >> 3;
  const bool holds_bytes = (start[0] & 7) == 2;
  if (field < pprof::kSampleType || field > pprof::kLastProfileField) return false;
  return holds_bytes || (field > pprof::kString && (start[0] & 7) == 0);
}

absl::StatusOr<Profile> ParsePprof(absl::string_view bytes, absl::string_view name) {
  const auto failure = [&](absl::string_view cause) {
    return absl::DataLossError(absl::StrCat(name, " can't be read as a pprof file: ", cause));
  };
  try {
    return pprof::Decoder(bytes).Decode();
  } catch (const pprof::Malformed& malformed) {
    return failure(malformed.cause);
  } catch (const protozero::exception&) {
    return failure("it is cut short, corrupt, or of another format");
  }
}

}  // namespace wideprof
