#include "userspace/fleet/cli/answer_output.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/command.h"
#include "userspace/cli/text_table.h"
#include "userspace/fleet/cli/sql_output.h"

namespace wideprof::fleet {
namespace {

using enum Answer::Kind;

std::string FormatCell(const Answer::Cell& cell, Answer::Kind kind, absl::string_view unit) {
  if (const auto* text = std::get_if<std::string>(&cell)) return *text;
  const std::optional<double> number = std::get<std::optional<double>>(cell);
  if (!number) return "-";
  const auto whole = static_cast<uint64_t>(std::clamp(std::round(*number), 0.0, 1.8e19));
  switch (kind) {
    case kValue:
      return unit == "nanoseconds" ? FormatDurationNs(*number) : FormatWeight(whole, unit);
    case kShare:
      return absl::StrFormat("%.2f%%", 100 * *number);
    case kChange:
      return absl::StrFormat("%+.2f%%", 100 * *number);
    case kReal:
      return absl::StrFormat("%.*f", std::abs(*number) < 100 ? 3 : 1, *number);
    case kYesNo:
      return *number != 0 ? "yes" : "no";
    default:
      return FormatCount(whole);
  }
}

std::string FormatRows(const Answer& answer) {
  std::vector<TableColumn> columns;
  std::vector<std::vector<std::string>> rows(answer.rows.size());
  for (size_t i = 0; i < answer.columns.size(); ++i) {
    const Answer::Column& column = answer.columns[i];
    const auto is_blank = [&](const auto& row) { return row[i] == Answer::Cell(""); };
    if (std::ranges::all_of(answer.rows, is_blank)) continue;
    columns.push_back({column.name, column.kind != kText});
    for (size_t row = 0; row < rows.size(); ++row) {
      rows[row].push_back(FormatCell(answer.rows[row][i], column.kind, answer.unit));
    }
  }
  return columns.empty() ? "" : FormatTable(columns, std::move(rows));
}

}  // namespace

absl::StatusOr<std::string> PresentAnswer(const Answer& answer, absl::string_view format) {
  ASSIGN_OR_RETURN(const SqlFormatter formatter, FindSqlFormatter(format));
  for (const std::string& notice : answer.notices) PrintNotice(notice);
  if (absl::EqualsIgnoreCase(format, "table")) {
    return absl::StrCat(Printable(answer.summary), "\n", FormatRows(answer),
                        FormatRowsLeftOut(answer.rows_left_out));
  }
  PrintNotice(answer.summary);
  if (answer.rows_left_out != 0) {
    PrintNotice(absl::StrCat("left out ", FormatCountOf(answer.rows_left_out, "row"),
                             ": -n all gives every one"));
  }
  return formatter(ToSqlResult(answer));
}

}  // namespace wideprof::fleet
