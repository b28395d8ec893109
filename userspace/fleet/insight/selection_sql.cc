#include "userspace/fleet/insight/selection_sql.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/fleet/query/dimension.h"

namespace wideprof::fleet {
namespace {

using Kind = ResolvedDimension::Kind;

std::string Quote(absl::string_view text) { return SqlText(ValidUtf8(text)); }

std::string TimeOf(int64_t unix_ns) {
  return absl::StrCat("make_timestamp(", unix_ns <= 0 ? 0 : (unix_ns - 1) / 1000 + 1, "::BIGINT)");
}

std::string TestOf(const Filter& filter, const ResolvedDimension& dimension) {
  if (filter.values.empty()) return "false";
  const std::string values = absl::StrJoin(
      filter.values, ", ", [](std::string* sql, const auto& value) { *sql += Quote(value); });
  if (dimension.kind == Kind::kStack) return absl::StrCat("list_has_any(stack, [", values, "])");
  const std::string column = dimension.kind == Kind::kLabel
                                 ? absl::StrCat("labels[", Quote(dimension.label), "]")
                                 : absl::StrCat("\"", ColumnOf(filter), "\"");
  return absl::StrCat("coalesce(", column, ", '') IN (", values, ")");
}

}  // namespace

bool IsOnStacks(const Filter& filter) {
  const absl::StatusOr<ResolvedDimension> dimension = ResolvedDimension::Of(filter.dimension);
  return dimension.ok() && !dimension->is_of_source();
}

std::string ColumnOf(const Filter& filter) {
  const absl::StatusOr<ResolvedDimension> dimension = ResolvedDimension::Of(filter.dimension);
  if (!dimension.ok()) return "";
  return dimension->kind == Kind::kLabel ? "labels" : absl::AsciiStrToLower(filter.dimension);
}

bool IsOnDumps(const Filter& filter) {
  constexpr std::array kColumns = {"host",   "host_id", "platform", "architecture",
                                   "kernel", "labels",  "campaign"};
  return std::ranges::count(kColumns, ColumnOf(filter)) != 0;
}

absl::StatusOr<std::string> ConditionOf(const Selection& selection,
                                        absl::FunctionRef<bool(const Filter&)> applies) {
  std::string sql = absl::StrCat("campaign = ", Quote(selection.campaign),
                                 " AND time >= ", TimeOf(selection.from_unix_ns), " AND time < ",
                                 TimeOf(selection.to_unix_ns));
  for (const Filter& filter : selection.filters) {
    ASSIGN_OR_RETURN(const ResolvedDimension dimension, ResolvedDimension::Of(filter.dimension));
    if (!applies(filter)) continue;
    absl::StrAppend(&sql, " AND ", filter.negated ? "NOT " : "", "(", TestOf(filter, dimension),
                    ")");
  }
  return sql;
}

absl::StatusOr<std::string> SamplesOf(const Selection& selection) {
  ASSIGN_OR_RETURN(const std::string condition,
                   ConditionOf(selection, [](const Filter&) { return true; }));
  const char* view = std::ranges::any_of(selection.filters, IsOnStacks) ? "samples" : "totals";
  return selection.campaign.empty()
             ? absl::StrCat("(SELECT '' AS campaign, * FROM ", view, ") WHERE ", condition)
             : absl::StrCat("campaign_", view, " WHERE ", condition);
}

absl::StatusOr<SqlResult> SelectAll(Engine& engine, JobRunner& runner, const std::string& sql,
                                    const std::stop_token& stop) {
  const SqlLimits limits = {.time_ns = 600 * kSecondNs, .max_rows = 200'000};
  ASSIGN_OR_RETURN(SqlResult result, engine.Sql(runner, sql, limits, stop));
  if (!result.is_cut) return result;
  return absl::ResourceExhaustedError(absl::StrCat(
      "the answer has over ", FormatCount(limits.max_rows), " rows: narrow the selection"));
}

std::optional<double> NumberOf(const std::optional<std::string>& cell) {
  double number = 0;
  return cell && absl::SimpleAtod(*cell, &number) ? std::optional(number) : std::nullopt;
}

}  // namespace wideprof::fleet
