#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "userspace/fleet/query/queries.h"

namespace wideprof::fleet {
namespace {

constexpr size_t kMaxCells = 5'000'000;
constexpr size_t kMaxDimensions = 8;

// Numbers the distinct values of some dimensions.
class Groups {
 public:
  void AddDimension(const ResolvedDimension& dimension) { dimensions_.push_back(dimension); }
  bool empty() const { return dimensions_.empty(); }
  const std::vector<std::string>& KeysOf(int32_t group) const { return keys_[group]; }

  int32_t Find(const auto&... item) {
    wanted_.resize(dimensions_.size());
    for (size_t i = 0; i < dimensions_.size(); ++i) {
      const absl::string_view value = dimensions_[i].ValueOf(item...);
      wanted_[i].assign(value.data(), value.size());
    }
    const auto [entry, added] = ids_.try_emplace(wanted_, keys_.size());
    if (added) keys_.push_back(wanted_);
    return entry->second;
  }

 private:
  std::vector<ResolvedDimension> dimensions_;
  std::vector<std::string> wanted_;
  absl::flat_hash_map<std::vector<std::string>, int32_t> ids_;
  std::vector<std::vector<std::string>> keys_;
};

class Totalling {
 public:
  explicit Totalling(const TotalsOptions& options) : options_(options) {}

  absl::StatusOr<Rows> Run(const Query& query) {
    if (options_.step_ns < 0 || (options_.step_ns > 0 && options_.step_ns < kSecondNs)) {
      return absl::InvalidArgumentError("a time series' step must be a second or more");
    }
    if (options_.dimensions.size() > kMaxDimensions) {
      return absl::InvalidArgumentError(
          absl::StrCat("group by at most ", kMaxDimensions, " dimensions"));
    }
    needs_.time = options_.step_ns != 0;
    if (needs_.time) needs_.grain = Grain::kSamples;
    for (const std::string& name : options_.dimensions) {
      ASSIGN_OR_RETURN(const ResolvedDimension dimension, ResolvedDimension::Of(name));
      if (dimension.kind == ResolvedDimension::Kind::kStack) {
        return absl::InvalidArgumentError("stack is only for filters: group by function");
      }
      is_of_source_.push_back(dimension.is_of_source());
      (dimension.is_of_source() ? of_sources_ : of_leaves_).AddDimension(dimension);
      needs_.grain = std::min(needs_.grain, dimension.grain());
    }
    needs_.node = !of_leaves_.empty();
    Rows result;
    RETURN_IF_ERROR(ShardScan::ForEach(query, needs_.node, result.unit,
                                       [&](const ShardScan& scan) { return Add(scan); }));
    Finish(result);
    return result;
  }

 private:
  using Group = std::pair<int32_t, int32_t>;  // of the source, and of the leaf
  using Cell = std::pair<Group, int64_t>;

  absl::Status Add(const ShardScan& scan) {
    const Dictionary& dictionary = scan.dictionary();
    constexpr int32_t kNotYet = -1;
    std::vector<int32_t> source_groups(dictionary.sources.size(), kNotYet);
    std::vector<int32_t> frame_groups(needs_.node ? dictionary.frames.size() : 0, kNotYet);
    const int64_t step_us = options_.step_ns / 1000;
    Cell last = {{kNotYet, kNotYet}, 0};
    int64_t last_time_us = 0;
    Amount* sum = nullptr;
    RETURN_IF_ERROR(scan.Read(needs_, [&](const SelectedRows& in) {
      if (cells_.size() > kMaxCells) return;
      for (const uint16_t row : in.rows) {
        int32_t& of_source = source_groups[in.source[row]];
        if (of_source == kNotYet) of_source = of_sources_.Find(dictionary.sources[in.source[row]]);
        Cell cell = {{of_source, 0}, last.second};
        if (needs_.node) {
          const int32_t frame = dictionary.nodes[in.node[row]].frame;
          if (frame_groups[frame] == kNotYet)
            frame_groups[frame] = of_leaves_.Find(dictionary, frame);
          cell.first.second = frame_groups[frame];
        }
        if (needs_.time && in.time_us[row] != last_time_us) {
          last_time_us = in.time_us[row];
          cell.second = last_time_us / step_us * step_us;
        }
        if (cell != last) sum = &cells_[last = cell];
        *sum += in.AmountAt(row);
      }
    }));
    if (cells_.size() <= kMaxCells) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "there are over ", kMaxCells, " groups and steps: take fewer dimensions or longer steps"));
  }

  std::vector<std::string> KeysOf(const Group& group) const {
    std::vector<std::string> keys;
    size_t next_of_source = 0;
    size_t next_of_leaf = 0;
    keys.reserve(is_of_source_.size());
    for (const bool is_of_source : is_of_source_) {
      keys.push_back(is_of_source ? of_sources_.KeysOf(group.first)[next_of_source++]
                                  : of_leaves_.KeysOf(group.second)[next_of_leaf++]);
    }
    return keys;
  }

  void Finish(Rows& result) const {
    absl::flat_hash_map<Group, double> values;
    for (const auto& [cell, amount] : cells_) {
      values[cell.first] += amount.value;
      result.all += amount;
    }
    result.distinct = values.size();
    std::vector<std::pair<Group, double>> order(values.begin(), values.end());
    const size_t kept = std::min(options_.limit, order.size());
    std::ranges::partial_sort(order, order.begin() + kept, [&](const auto& a, const auto& b) {
      return a.second != b.second ? a.second > b.second : KeysOf(a.first) < KeysOf(b.first);
    });
    absl::flat_hash_map<Group, std::vector<std::pair<int64_t, Amount>>> steps;
    for (size_t i = 0; i < kept; ++i) steps[order[i].first];
    for (const auto& [cell, amount] : cells_) {
      if (const auto own = steps.find(cell.first); own != steps.end())
        own->second.emplace_back(cell.second, amount);
    }
    for (size_t i = 0; i < kept; ++i) {
      auto& own = steps[order[i].first];
      std::ranges::sort(own, {}, [](const auto& step) { return step.first; });
      for (const auto& [time_us, amount] : own) {
        result.rows.push_back({KeysOf(order[i].first), time_us * 1000, amount, amount});
      }
    }
  }

  const TotalsOptions& options_;
  Needs needs_;
  std::vector<bool> is_of_source_;
  Groups of_sources_;
  Groups of_leaves_;
  absl::flat_hash_map<Cell, Amount> cells_;
};

}  // namespace

absl::StatusOr<Rows> FindTotals(const Query& query, const TotalsOptions& options) {
  return Totalling(options).Run(query);
}

}  // namespace wideprof::fleet
