#include "userspace/fleet/query/scan.h"

#include <algorithm>
#include <atomic>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/fleet/store/try_in_parallel.h"

namespace wideprof::fleet {
namespace {

// The first microsecond that is not before `unix_ns`.
int64_t CeilUs(int64_t unix_ns) { return unix_ns <= 0 ? 0 : (unix_ns - 1) / 1000 + 1; }

bool IsWithin(const StoreFile& file, const Selection& selection) {
  return CeilUs(selection.from_unix_ns) <= file.first && file.last < CeilUs(selection.to_unix_ns);
}

using Values = absl::flat_hash_set<absl::string_view>;

// Of each node, whether it has one of `values`.
std::vector<char> MatchNodes(const Dictionary& dictionary, const ResolvedDimension& dimension,
                             const Values& values) {
  const bool anywhere = dimension.kind == ResolvedDimension::Kind::kStack;
  std::vector<char> functions;
  functions.reserve(dictionary.functions.size());
  for (const StoredFunction& function : dictionary.functions)
    functions.push_back(values.contains(function.name));
  std::vector<char> frames(dictionary.frames.size());
  for (size_t frame = 0; frame < frames.size(); ++frame) {
    if (anywhere) {
      for (const StoredLocation& at : dictionary.LocationsOf(frame))
        frames[frame] |= functions[at.function];
    } else if (dimension.kind == ResolvedDimension::Kind::kFunction) {
      frames[frame] = functions[dictionary.LocationsOf(frame)[0].function];
    } else {
      frames[frame] = values.contains(dimension.ValueOf(dictionary, frame));
    }
  }
  std::vector<char> nodes(dictionary.nodes.size());
  for (size_t id = 0; id < nodes.size(); ++id) {
    const StoredNode& node = dictionary.nodes[id];
    nodes[id] = node.caller != kNoNode && (frames[node.frame] | (anywhere & nodes[node.caller]));
  }
  return nodes;
}

// A hint that lets DuckDB skip row groups. The rows are checked against the mask in any case.
std::string SourceCondition(const std::vector<char>& mask) {
  constexpr size_t kMaxListed = 1000;
  std::vector<size_t> ids;
  for (size_t id = 0; id < mask.size(); ++id) {
    if (mask[id]) ids.push_back(id);
  }
  if (ids.empty()) return "";
  if (ids.size() > mask.size() / 2) return "true";
  const std::string range = absl::StrCat("source BETWEEN ", ids.front(), " AND ", ids.back());
  return ids.size() > kMaxListed
             ? range
             : absl::StrCat(range, " AND source IN (", absl::StrJoin(ids, ","), ")");
}

}  // namespace

bool Overlaps(const StoreFile& file, const Selection& selection) {
  return CeilUs(selection.from_unix_ns) <= file.last && file.first < CeilUs(selection.to_unix_ns);
}

absl::Status ShardScan::ForEach(const Query& query, bool stacks, std::string& unit,
                                absl::FunctionRef<absl::Status(const ShardScan&)> use,
                                size_t at_once) {
  for (const Filter& filter : query.selection.filters) {
    ASSIGN_OR_RETURN(const ResolvedDimension dimension, ResolvedDimension::Of(filter.dimension));
    stacks |= !dimension.is_of_source();
  }
  std::vector<const Shard*> shards;
  for (const auto& [id, shard] : query.snapshot.shards()) {
    const auto overlaps = [&](const auto& named) {
      return Overlaps(named.second.samples(), query.selection);
    };
    if (std::ranges::any_of(shard.segments, overlaps)) shards.push_back(&shard);
  }
  std::once_flag has_unit;
  const auto scan_shard = [&](size_t i) {
    if (query.stop.stop_requested()) return Cancelled();
    ShardScan scan(query, *shards[i]);
    RETURN_IF_ERROR(scan.Select(stacks));
    const auto first = std::ranges::find(scan.sources_, 1);
    if (first == scan.sources_.end()) return absl::OkStatus();
    std::call_once(has_unit, [&] {
      unit = scan.dictionary().sources[first - scan.sources_.begin()].values[kUnit];
    });
    return use(scan);
  };
  return TryInParallel(shards.size(), scan_shard, std::min(at_once, UsableCpus()));
}

absl::Status ShardScan::Select(bool stacks) {
  const Selection& selection = query_.selection;
  ASSIGN_OR_RETURN(dictionary_, query_.dictionaries.Get(query_.snapshot, shard_, stacks));
  const std::vector<Source>& sources = dictionary_->sources;
  for (const Source& source : sources) {
    sources_.push_back(source.values[kEvent] == selection.event &&
                       source.values[kCampaign] == selection.campaign);
  }
  for (const Filter& filter : selection.filters) {
    ASSIGN_OR_RETURN(const ResolvedDimension dimension, ResolvedDimension::Of(filter.dimension));
    const Values values(filter.values.begin(), filter.values.end());
    if (dimension.is_of_source()) {
      for (size_t id = 0; id < sources.size(); ++id) {
        sources_[id] &= values.contains(dimension.ValueOf(sources[id])) != filter.negated;
      }
      continue;
    }
    const Mask matches = MatchNodes(*dictionary_, dimension, values);
    nodes_.resize(matches.size(), 1);
    for (size_t id = 0; id < matches.size(); ++id) nodes_[id] &= matches[id] ^ filter.negated;
  }
  return absl::OkStatus();
}

ShardScan::Mask ShardScan::WholeGroups(int32_t Source::* group) const {
  const std::vector<Source>& sources = dictionary_->sources;
  Mask whole(sources.size(), 1);
  for (size_t id = 0; id < sources.size(); ++id) whole[sources[id].*group] &= sources_[id];
  for (size_t id = 0; id < sources.size(); ++id) whole[id] = whole[sources[id].*group];
  return whole;
}

absl::Status ShardScan::Read(Needs needs, Visitor visit) const {
  needs.node |= !nodes_.empty();
  const Selection& selection = query_.selection;
  const bool hourly_fits = needs.node && needs.grain >= Grain::kHourly;
  const bool daily_fits = needs.node && needs.grain >= Grain::kDaily && shard_.daily != nullptr &&
                          IsWithin(*shard_.daily, selection);
  StoreFiles hourly_in_daily, other_hourly, rolled_up, not_rolled_up;
  for (const auto& [name, segment] : shard_.segments) {
    const StoreFile* finest = segment[needs.node ? Table::kSamples : Table::kTotals];
    if (!Overlaps(*finest, selection)) continue;
    const StoreFile* hourly = segment[Table::kHourly];
    if (hourly_fits && hourly != nullptr && IsWithin(*hourly, selection)) {
      (daily_fits && shard_.IsInDaily(name) ? hourly_in_daily : other_hourly).push_back(hourly);
      rolled_up.push_back(finest);
    } else {
      not_rolled_up.push_back(finest);
    }
  }
  const Mask in_daily = WholeGroups(&Source::daily_group);
  const Mask in_hourly = WholeGroups(&Source::hourly_group);
  const auto without = [](Mask some, const Mask& others) {
    for (size_t id = 0; id < some.size(); ++id) some[id] &= !others[id];
    return some;
  };
  if (daily_fits) RETURN_IF_ERROR(ReadFiles({shard_.daily}, in_daily, needs, visit));
  RETURN_IF_ERROR(ReadFiles(hourly_in_daily, without(in_hourly, in_daily), needs, visit));
  RETURN_IF_ERROR(ReadFiles(other_hourly, in_hourly, needs, visit));
  RETURN_IF_ERROR(ReadFiles(rolled_up, without(sources_, in_hourly), needs, visit));
  return ReadFiles(not_rolled_up, sources_, needs, visit);
}

absl::Status ShardScan::ReadFiles(const StoreFiles& files, const Mask& sources, const Needs& needs,
                                  Visitor visit) const {
  const Selection& selection = query_.selection;
  std::string condition = SourceCondition(sources);
  if (files.empty() || condition.empty()) return absl::OkStatus();
  if (!std::ranges::all_of(files,
                           [&](const StoreFile* file) { return IsWithin(*file, selection); })) {
    absl::StrAppend(&condition, " AND time >= make_timestamp(", CeilUs(selection.from_unix_ns),
                    "::BIGINT) AND time < make_timestamp(", CeilUs(selection.to_unix_ns),
                    "::BIGINT)");
  }
  const std::string columns =
      absl::StrCat("source, count, value", needs.node ? ", node" : "", needs.frame ? ", frame" : "",
                   needs.time ? ", time" : "");
  ASSIGN_OR_RETURN(const Database* database, query_.dictionaries.database());
  std::mutex visiting;
  std::atomic<bool> is_corrupt = false;
  const auto visit_chunk = [&](const Chunk& chunk) {
    size_t column = 3;
    SelectedRows in = {
        {}, chunk.Column<int32_t>(0), chunk.Column<int64_t>(1), chunk.Column<int64_t>(2)};
    if (needs.node) in.node = chunk.Column<int32_t>(column++);
    if (needs.frame) in.frame = chunk.Column<int32_t>(column++);
    if (needs.time) in.time_us = chunk.Column<int64_t>(column++);
    const auto fits = [size = chunk.size()](const int32_t* ids, size_t limit) {
      uint32_t most = 0;
      for (size_t row = 0; ids != nullptr && row < size; ++row)
        most = std::max<uint32_t>(most, ids[row]);
      return ids == nullptr || most < limit;
    };
    if (!fits(in.source, sources.size()) || !fits(in.node, dictionary_->nodes.size()) ||
        !fits(in.frame, dictionary_->frames.size())) {
      is_corrupt = true;
      return;
    }
    absl::InlinedVector<uint16_t, 2048> rows(chunk.size());
    size_t kept = 0;
    for (size_t row = 0; row < rows.size(); ++row) {
      rows[kept] = row;
      kept += sources[in.source[row]] & (nodes_.empty() ? 1 : nodes_[in.node[row]]);
    }
    in.rows = {rows.data(), kept};
    const std::lock_guard lock(visiting);
    visit(in);
  };
  RETURN_IF_ERROR(database->Scan(columns,
                                 absl::StrCat(query_.snapshot.Sql(files), " WHERE ", condition),
                                 visit_chunk, query_.stop));
  if (!is_corrupt) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat("a file is corrupt, in or beside ", query_.snapshot.PathOf(*files[0])));
}

absl::StatusOr<std::vector<Amount>> ShardScan::SumByNode() const {
  std::vector<Amount> sums = LargeTable<Amount>(dictionary_->nodes.size());
  RETURN_IF_ERROR(Read({.node = true}, [&](const SelectedRows& in) {
    for (const uint16_t row : in.rows) sums[in.node[row]] += in.AmountAt(row);
  }));
  return sums;
}

}  // namespace wideprof::fleet
