// A selection in SQL, for the questions that are not only about samples.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "userspace/fleet/query/engine.h"

namespace wideprof::fleet {

// Whether it is on the leaf or the stack.
bool IsOnStacks(const Filter& filter);

// The column of the views that it is on, or "labels". A wrong dimension gives "".
std::string ColumnOf(const Filter& filter);

// The filters that a whole dump either passes or fails.
bool IsOnDumps(const Filter& filter);

// A condition on `campaign`, `time` and on the filters that `applies` picks.
absl::StatusOr<std::string> ConditionOf(const Selection& selection,
                                        absl::FunctionRef<bool(const Filter&)> applies);

// "VIEW WHERE CONDITION" for the selection's samples of every event.
absl::StatusOr<std::string> SamplesOf(const Selection& selection);

// Every row of a SELECT of ours.
absl::StatusOr<SqlResult> SelectAll(Engine& engine, JobRunner& runner, const std::string& sql,
                                    const std::stop_token& stop);
std::optional<double> NumberOf(const std::optional<std::string>& cell);

}  // namespace wideprof::fleet
