#include "userspace/fleet/insight/profile_groups.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/fleet/insight/code_kinds.h"
#include "userspace/fleet/insight/question.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxEntries = 60'000'000;  // about 2 GB

// The samples of one host in one version of an application.
using Origin = std::tuple<Application, std::string, std::string>;

class Gathering {
 public:
  explicit Gathering(int64_t step_ns) : step_us_(step_ns / 1000) {}

  absl::Status Add(const ShardScan& scan) {
    const Dictionary& dictionary = scan.dictionary();
    const std::vector<int32_t> functions = FunctionsOfFrames(dictionary);
    // Rows come in runs of one source and time.
    std::pair<int32_t, int64_t> run = {-1, 0};
    FlatProfile* of_origin = nullptr;
    FlatProfile* of_time = nullptr;
    double* of_service = nullptr;
    std::vector<FlatProfile*> of_source(dictionary.sources.size());
    RETURN_IF_ERROR(scan.Read({Grain::kSamples, true, true, true}, [&](const SelectedRows& in) {
      if (entries_ > kMaxEntries) return;
      for (const uint16_t row : in.rows) {
        if (const std::pair own(in.source[row], in.time_us[row]); own != run) {
          run = own;
          const Source& source = dictionary.sources[run.first];
          if (of_source[run.first] == nullptr) {
            of_source[run.first] = &of_origin_[{Application::Of(source), source.values[kVersion],
                                                source.values[kHost]}];
          }
          of_origin = of_source[run.first];
          const int64_t period_ns = run.second / step_us_ * step_us_ * 1000;
          of_time = &of_time_[{period_ns, run.second * 1000 / kDayNs * kDayNs}];
          of_service = &groups_.periods[period_ns].services[source.values[kService]];
        }
        const Amount amount = in.AmountAt(row);
        const double squares = SquaresOf(amount);
        *of_service += amount.value;
        for (FlatProfile* profile : {of_origin, of_time}) {
          const auto [entry, added] = profile->values.try_emplace(functions[in.frame[row]]);
          entries_ += added;
          entry->second += amount.value;
          profile->all += amount;
          profile->squares += squares;
        }
      }
    }));
    if (entries_ <= kMaxEntries) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the hosts and steps have over ", FormatCount(kMaxEntries),
                     " functions among them: narrow the selection, or take a longer --step"));
  }

  ProfileGroups Finish() && {
    for (auto& [starts, profile] : of_time_) {
      groups_.whole += profile;
      groups_.periods[starts.first].functions += profile;
      groups_.days[starts.second] += std::exchange(profile, {});
    }
    for (auto& [origin, profile] : of_origin_) {
      const auto& [application, version, host] = origin;
      groups_.versions[{application, version}] += profile;
      groups_.hosts_of_service[application.service][host] += std::exchange(profile, {});
    }
    return std::move(groups_);
  }

 private:
  std::vector<int32_t> FunctionsOfFrames(const Dictionary& dictionary) {
    std::vector<int32_t> numbers;
    for (const StoredFunction& function : dictionary.functions) {
      const absl::string_view binary = BaseName(dictionary.binaries[function.binary].binary.path);
      const std::pair key(IsUnnamed(function.name, binary) ? "" : function.name,
                          std::string(binary));
      numbers.push_back(numbers_.try_emplace(key, numbers_.size()).first->second);
    }
    std::vector<int32_t> of_frame(dictionary.frames.size());
    for (size_t frame = 0; frame < of_frame.size(); ++frame) {
      of_frame[frame] = numbers[dictionary.LocationsOf(frame)[0].function];
    }
    return of_frame;
  }

  const int64_t step_us_;
  absl::flat_hash_map<std::pair<std::string, std::string>, int32_t> numbers_;
  std::map<Origin, FlatProfile> of_origin_;
  std::map<std::pair<int64_t, int64_t>, FlatProfile> of_time_;  // by period and day
  size_t entries_ = 0;
  ProfileGroups groups_;
};

double ValueOf(const FlatProfile& profile, int32_t function) {
  const auto found = profile.values.find(function);
  return found == profile.values.end() ? 0 : found->second;
}

// In order, so that no result depends on a hash.
std::pair<std::vector<int32_t>, std::vector<double>> EntriesOf(const FlatProfile& profile) {
  std::vector<std::pair<int32_t, double>> entries(profile.values.begin(), profile.values.end());
  std::ranges::sort(entries);
  std::pair<std::vector<int32_t>, std::vector<double>> columns;
  for (const auto& [function, value] : entries) {
    columns.first.push_back(function);
    columns.second.push_back(value);
  }
  return columns;
}

}  // namespace

FlatProfile& FlatProfile::operator+=(const FlatProfile& other) {
  for (const auto& [function, value] : other.values) values[function] += value;
  all += other.all;
  squares += other.squares;
  return *this;
}

double FlatProfile::Entropy() const { return EntropyBits(EntriesOf(*this).second); }

std::vector<int32_t> FlatProfile::Top(size_t count) const {
  const auto [functions, amounts] = EntriesOf(*this);
  std::vector<int32_t> top;
  for (const size_t index : TopEntries(amounts, count)) top.push_back(functions[index]);
  return top;
}

SampledShares FlatProfile::SharesOf(absl::Span<const int32_t> functions) const {
  return SharesWithout({}, functions);
}

SampledShares FlatProfile::SharesWithout(const FlatProfile& part,
                                         absl::Span<const int32_t> functions) const {
  const double value = all.value - part.all.value;
  SampledShares result = {std::vector<double>(functions.size())};
  if (value <= 0 || squares <= part.squares) return result;
  result.samples = value * value / (squares - part.squares);
  for (size_t i = 0; i < functions.size(); ++i) {
    result.shares[i] = (ValueOf(*this, functions[i]) - ValueOf(part, functions[i])) / value;
  }
  return result;
}

absl::StatusOr<ProfileGroups> ProfileGroups::Of(const Query& query, int64_t step_ns) {
  Gathering gathering(step_ns);
  std::string unit;
  RETURN_IF_ERROR(ShardScan::ForEach(query, true, unit,
                                     [&](const ShardScan& scan) { return gathering.Add(scan); }));
  return std::move(gathering).Finish();
}

}  // namespace wideprof::fleet
