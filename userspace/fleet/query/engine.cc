#include "userspace/fleet/query/engine.h"

#include <semaphore>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/byte_writer.h"
#include "userspace/base/parallel.h"
#include "userspace/fleet/query/encoding.h"
#include "userspace/fleet/query/result_cache.h"
#include "userspace/fleet/query/sql.h"
#include "userspace/fleet/query/sql_text.h"

namespace wideprof::fleet {
namespace {

// Lets a few queries run at once. Each takes all the CPUs, so more would only take more memory.
class Turns {
 public:
  auto Run(const std::stop_token& stop, auto work) -> decltype(work()) {
    while (!free_.try_acquire_for(std::chrono::milliseconds(10))) {
      if (stop.stop_requested()) return Cancelled();
    }
    const absl::Cleanup release = [&] { free_.release(); };
    return work();
  }

 private:
  std::counting_semaphore<> free_{std::clamp<ptrdiff_t>(UsableCpus(), 2, 4)};
};

std::string KeyOf(const Snapshot& snapshot, const Selection& selection, absl::string_view request) {
  std::string key = absl::StrCat(WIDEPROF_VERSION " ", selection.from_unix_ns, " ",
                                 selection.to_unix_ns, " ", selection.filters.size(), " ");
  for (const absl::string_view text :
       std::initializer_list<absl::string_view>{request, selection.event, selection.campaign}) {
    AppendText(key, text);
  }
  for (const Filter& filter : selection.filters) {
    AppendText(key, filter.dimension);
    AppendUnsigned(key, filter.values.size() * 2 + filter.negated);
    for (const std::string& value : filter.values) AppendText(key, value);
  }
  for (const StoreFile* file : snapshot.FilesOf(Table::kSamples)) {
    if (Overlaps(*file, selection))
      absl::StrAppend(&key, file->name, snapshot.shards().at(file->shard).edition);
  }
  return key;
}

std::string Describe(const char* query, const TopOptions& options) {
  return absl::StrCat(query, " ", options.limit, " ", options.by_total, " ", options.function);
}

void SetTimes(const Snapshot& snapshot, const Selection& selection, Profile& profile) {
  constexpr int64_t kWindowNs = 60 * kSecondNs;
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (const StoreFile* file : snapshot.FilesOf(Table::kSamples)) {
    if (!Overlaps(*file, selection)) continue;
    first = std::min(first, std::max(selection.from_unix_ns, file->first * 1000));
    last = std::max(last, std::min(selection.to_unix_ns, file->last * 1000 + kWindowNs));
  }
  profile.header.start_unix_ns = std::min(first, last);
  profile.totals.duration_ns = last - profile.header.start_unix_ns;
  profile.header.target = "a selection of the fleet";
}

}  // namespace

struct Engine::State {
  State(const std::string& store, bool use_cache)
      : store(store), use_cache(use_cache), cache(store) {}

  template <typename Result>
  absl::StatusOr<Result> Cached(const std::string& key, Turns& turns, const std::stop_token& stop,
                                absl::FunctionRef<absl::StatusOr<Result>()> find) {
    if (stop.stop_requested()) return Cancelled();
    if (!use_cache) return turns.Run(stop, find);
    Result result;
    const auto is_cached = [&] {
      const auto bytes = cache.Find(key);
      return bytes != nullptr && Decode(*bytes, result);
    };
    if (is_cached()) return result;
    return turns.Run(stop, [&]() -> absl::StatusOr<Result> {
      // Another thread may have asked the same while this one waited.
      if (!is_cached()) {
        ASSIGN_OR_RETURN(result, find());
        cache.Keep(key, Encode(result));
      }
      return std::move(result);
    });
  }

  absl::StatusOr<Rows> FindRows(const Selection& selection, absl::string_view request,
                                const std::stop_token& stop,
                                absl::FunctionRef<absl::StatusOr<Rows>(const Query&)> find) {
    ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store));
    return Cached<Rows>(KeyOf(snapshot, selection, request), query_turns, stop,
                        [&] { return find({snapshot, dictionaries, selection, stop}); });
  }

  const std::string store;
  const bool use_cache;
  ResultCache cache;
  Dictionaries dictionaries;
  Turns query_turns;
  Turns sql_turns;  // apart, so that a runaway SELECT holds up no other kind of query
};

Engine::Engine(std::unique_ptr<State> state) : state_(std::move(state)) {}
Engine::~Engine() = default;

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(const std::string& store, bool use_cache) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(store));
  return std::unique_ptr<Engine>(new Engine(std::make_unique<State>(snapshot.store(), use_cache)));
}

absl::StatusOr<StoreContents> Engine::Contents() {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(state_->store));
  StoreContents contents = {.generation = snapshot.generation()};
  for (bool is_first = true; const StoreFile* file : snapshot.FilesOf(Table::kSamples)) {
    if (std::exchange(is_first, false)) contents.first_unix_ns = file->first * 1000;
    contents.first_unix_ns = std::min(contents.first_unix_ns, file->first * 1000);
    contents.last_unix_ns = std::max(contents.last_unix_ns, file->last * 1000);
  }
  std::map<std::string, std::string> units;
  std::set<std::string> campaigns;
  std::set<std::string> keys;
  for (const auto& [id, shard] : snapshot.shards()) {
    ASSIGN_OR_RETURN(const auto dictionary, state_->dictionaries.Get(snapshot, shard, false));
    for (const Source& source : dictionary->sources) {
      units.try_emplace(source.values[kEvent], source.values[kUnit]);
      if (!source.values[kCampaign].empty()) campaigns.insert(source.values[kCampaign]);
      for (const auto& [key, value] : source.labels) keys.insert(key);
    }
  }
  for (const auto& [name, unit] : units) contents.events.push_back({name, unit});
  contents.campaigns.assign(campaigns.begin(), campaigns.end());
  contents.label_keys.assign(keys.begin(), keys.end());
  return contents;
}

absl::StatusOr<Rows> Engine::TopFunctions(const Selection& selection, const TopOptions& options,
                                          const std::stop_token& stop) {
  return state_->FindRows(selection, Describe("functions", options), stop,
                          [&](const Query& query) { return FindTopFunctions(query, options); });
}

absl::StatusOr<Rows> Engine::TopLines(const Selection& selection, const TopOptions& options,
                                      const std::stop_token& stop) {
  return state_->FindRows(selection, Describe("lines", options), stop,
                          [&](const Query& query) { return FindTopLines(query, options); });
}

absl::StatusOr<Rows> Engine::Totals(const Selection& selection, const TotalsOptions& options,
                                    const std::stop_token& stop) {
  std::string request = absl::StrCat("totals ", options.step_ns, " ", options.limit, " ");
  for (const std::string& dimension : options.dimensions) AppendText(request, dimension);
  return state_->FindRows(selection, request, stop,
                          [&](const Query& query) { return FindTotals(query, options); });
}

absl::StatusOr<SelectedProfile> Engine::ProfileOf(const Selection& selection,
                                                  const ProfileOptions& options,
                                                  const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(state_->store));
  const Query query = {snapshot, state_->dictionaries, selection, stop};
  SelectedProfile result;
  if (options.lines) {
    ASSIGN_OR_RETURN(result,
                     state_->query_turns.Run(stop, [&] { return FindProfileWithLines(query); }));
  } else {
    const std::string key =
        KeyOf(snapshot, selection, absl::StrFormat("tree %a", options.min_share));
    const auto find = [&] { return FindCallTree(query, options.min_share); };
    ASSIGN_OR_RETURN(const CallTree tree,
                     state_->Cached<CallTree>(key, state_->query_turns, stop, find));
    result = ProfileOfTree(tree, selection.event);
  }
  SetTimes(snapshot, selection, result.profile);
  return result;
}

absl::StatusOr<Rows> Engine::Find(const Selection& selection, absl::string_view request,
                                  absl::FunctionRef<absl::StatusOr<Rows>(const Query&)> find,
                                  const std::stop_token& stop) {
  return state_->FindRows(selection, request, stop, find);
}

absl::Status Engine::Scan(const Selection& selection,
                          absl::FunctionRef<absl::Status(const Query&)> scan,
                          const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(state_->store));
  return state_->query_turns.Run(
      stop, [&] { return scan({snapshot, state_->dictionaries, selection, stop}); });
}

absl::StatusOr<SqlResult> Engine::Sql(JobRunner& runner, const std::string& sql,
                                      const SqlLimits& limits, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, Snapshot::Take(state_->store));
  const auto run = [&] { return RunSql(runner, state_->store, sql, limits, stop); };
  if (!IsRepeatable(sql)) return state_->sql_turns.Run(stop, run);
  // The job may see a later snapshot, but then nobody will come with this key again.
  std::string key =
      absl::StrCat(WIDEPROF_VERSION " sql ", limits.max_rows, " ", limits.max_result_bytes, " ");
  AppendText(key, sql);
  for (const StoreFile& file : snapshot.files()) key += file.name;
  return state_->Cached<SqlResult>(key, state_->sql_turns, stop, run);
}

}  // namespace wideprof::fleet
