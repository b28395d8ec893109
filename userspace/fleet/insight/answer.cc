#include "userspace/fleet/insight/answer.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;

std::optional<std::string> TextOf(const Answer::Cell& cell, Answer::Kind kind) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  const std::optional<double> number = std::get<std::optional<double>>(cell);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (kind == kYesNo) return *number != 0 ? "true" : "false";
  return kind == kCount || kind == kValue ? absl::StrFormat("%.0f", *number)
                                          : absl::StrFormat("%.10g", *number);
}

}  // namespace

void Answer::Cut(size_t limit) {
  if (rows.size() <= limit) return;
  rows_left_out += rows.size() - limit;
  rows.resize(limit);
}

SqlResult ToSqlResult(const Answer& answer) {
  using Type = SqlResult::Type;
  SqlResult result;
  for (const auto& [name, kind] : answer.columns) {
    const Type other = kind == kYesNo ? Type::kBool : Type::kNumber;
    result.columns.push_back({name, kind == kText ? Type::kText : other});
  }
  for (const std::vector<Answer::Cell>& row : answer.rows) {
    auto& cells = result.rows.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) cells.push_back(TextOf(row[i], answer.columns[i].kind));
  }
  return result;
}

std::string FormatUtc(int64_t unix_ns) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixNanos(unix_ns), absl::UTCTimeZone());
}

}  // namespace wideprof::fleet
