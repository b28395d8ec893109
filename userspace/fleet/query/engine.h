// Answers questions about a store. Any number of threads may ask at once, while other processes
// ingest and compact: each answer is of the store at one moment. Answers are cached, also on disk,
// until the samples that they rest on change.
//
//   ASSIGN_OR_RETURN(auto engine, Engine::Open(store));
//   Selection web = {.filters = {{"service", {"web"}}}};
//   ASSIGN_OR_RETURN(Rows top, engine->TopFunctions(web, {.limit = 20}));
//
// A wrong request fails with kInvalidArgument, one over a limit with kResourceExhausted, and one
// whose `stop` is requested with kCancelled.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/base/job.h"
#include "userspace/fleet/query/results.h"
#include "userspace/fleet/query/selection.h"

namespace wideprof::fleet {

struct TopOptions {
  size_t limit = 100;
  bool by_total = false;  // else the largest `self` comes first
  std::string function;   // only the rows of functions with this name
};

struct ProfileOptions {
  // Call paths with less than this share are summed in a frame "[other]" under their caller. Each
  // path that stays has its exact amount, unless the selection spans over 64 million nodes: then it
  // may lack up to min_share / 32 of the whole. A flame graph wants about 1e-4.
  double min_share = 0;
  // Keeps each instruction, with its file, line and inlined calls, where otherwise a frame is a
  // function. That reads no roll-up, is not cached, and ignores min_share.
  bool lines = false;
};

struct TotalsOptions {
  std::vector<std::string> dimensions;
  // If not 0, a time series: a row for each step that has samples. Steps count from 1970.
  int64_t step_ns = 0;
  size_t limit = 1000;  // of groups, the largest first. In a time series each has several rows
};

struct SqlLimits {
  int64_t time_ns = 30 * kSecondNs;
  uint64_t memory_bytes = uint64_t{2} << 30;
  size_t max_rows = 10'000;
  size_t max_result_bytes = 64 << 20;
};

struct Query;  // in scan.h

class Engine {
 public:
  // Fails with kNotFound if there is no store.
  static absl::StatusOr<std::unique_ptr<Engine>> Open(const std::string& store,
                                                      bool use_cache = true);
  ~Engine();

  absl::StatusOr<StoreContents> Contents();

  // Keys: function, binary (its file's name, so that a row holds across builds).
  absl::StatusOr<Rows> TopFunctions(const Selection& selection, const TopOptions& options = {},
                                    const std::stop_token& stop = {});
  // Keys: function, binary, file, line ("" and "0" if unknown), and the build ID, or else SHA-256,
  // by which the symbol store knows the source. Each build has rows of its own.
  absl::StatusOr<Rows> TopLines(const Selection& selection, const TopOptions& options = {},
                                const std::stop_token& stop = {});

  // Keys: the value of each dimension. One dimension gives its values, the largest first, and none
  // gives the sum. A time series is in order of group, then time.
  absl::StatusOr<Rows> Totals(const Selection& selection, const TotalsOptions& options = {},
                              const std::stop_token& stop = {});

  // For userspace/analysis and the exporters.
  absl::StatusOr<SelectedProfile> ProfileOf(const Selection& selection,
                                            const ProfileOptions& options = {},
                                            const std::stop_token& stop = {});

  // For a query of one's own. `request` tells it from others in the cache, which Scan does not use.
  absl::StatusOr<Rows> Find(const Selection& selection, absl::string_view request,
                            absl::FunctionRef<absl::StatusOr<Rows>(const Query&)> find,
                            const std::stop_token& stop = {});
  absl::Status Scan(const Selection& selection, absl::FunctionRef<absl::Status(const Query&)> scan,
                    const std::stop_token& stop = {});

  // Runs one SELECT on the views in a job, which can read the store's tables and nothing else.
  absl::StatusOr<SqlResult> Sql(JobRunner& runner, const std::string& sql,
                                const SqlLimits& limits = {}, const std::stop_token& stop = {});

 private:
  struct State;
  explicit Engine(std::unique_ptr<State> state);

  const std::unique_ptr<State> state_;
};

}  // namespace wideprof::fleet
