// One request as its route sees it: what it may use, and its parameters.
#pragma once

#include <semaphore>
#include <stop_token>
#include <string>

#include "userspace/fleet/config/serve_config.h"
#include "userspace/fleet/insight/question.h"
#include "userspace/fleet/listener/listener.h"
#include "userspace/fleet/query/engine.h"
#include "userspace/fleet/server/recent_replies.h"
#include "userspace/fleet/server/renamer.h"
#include "userspace/symbolize/store.h"

namespace wideprof::fleet {

// What all requests share.
struct Site {
  const std::string store;
  const ServeConfig config;
  JobRunner& runner;
  const std::unique_ptr<Engine> engine;
  // It has turns of its own, so that no page waits behind a user's SQL.
  const std::unique_ptr<Engine> console;
  const SymbolStore symbols{store + "/symbols"};
  Renamer renamer{store, runner};
  RecentReplies comparisons;
  // Each is held in memory whole.
  std::counting_semaphore<> download_turns{2};
};

struct Call {
  // From `event`, and with `prefix` before their names, `campaign`, `from`, `to` and `filter`.
  absl::StatusOr<Selection> Selected(absl::string_view prefix = "") const;
  // A parameter from `least` to `most`.
  absl::StatusOr<double> Number(absl::string_view name, double least, double most,
                                double absent) const;
  // For the errors of shares of `all`.
  absl::StatusOr<Whole> WholeOf(const Selection& selection, const Amount& all) const {
    return Whole::Of({.engine = engine(), .runner = site.runner, .stop = stop}, selection, all);
  }
  Engine& engine() const { return *site.engine; }

  Site& site;
  const HttpRequest& request;
  const std::stop_token stop;
};

// The query engine's name for one of the API's dimensions.
std::string EngineDimension(absl::string_view name);

HttpResponse Content(absl::string_view type, std::string body);
// `file_name` must need no quoting.
HttpResponse Attachment(absl::string_view file_name, absl::string_view type, std::string body);

inline constexpr size_t kMaxRows = 10'000;
inline constexpr char kCsvType[] = "text/csv; charset=utf-8";

}  // namespace wideprof::fleet
