#include "userspace/fleet/cli/sql_output.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "userspace/cli/text_table.h"

namespace wideprof::fleet {
namespace {

std::string FormatSqlTable(const SqlResult& result) {
  std::vector<TableColumn> columns;
  columns.reserve(result.columns.size());
  for (const auto& [name, type] : result.columns)
    columns.push_back({name, type == SqlResult::Type::kNumber});
  std::vector<std::vector<std::string>> rows;
  for (const auto& row : result.rows) {
    std::vector<std::string>& cells = rows.emplace_back();
    for (const std::optional<std::string>& cell : row) cells.push_back(cell.value_or("NULL"));
  }
  return FormatTable(columns, std::move(rows));
}

}  // namespace

absl::StatusOr<SqlFormatter> FindSqlFormatter(absl::string_view format) {
  if (absl::EqualsIgnoreCase(format, "table")) return &FormatSqlTable;
  if (absl::EqualsIgnoreCase(format, "csv")) return &FormatCsv;
  if (absl::EqualsIgnoreCase(format, "json")) return &FormatJson;
  return absl::InvalidArgumentError(
      absl::StrCat("--format takes table, csv or json, not \"", format, "\""));
}

}  // namespace wideprof::fleet
