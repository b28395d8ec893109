#include "userspace/fleet/query/results.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "userspace/base/text.h"

namespace wideprof::fleet {
namespace {

// Printable, since CSV reaches terminals too.
std::string CsvText(absl::string_view text) {
  std::string cell = Printable(text);
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(cell);
  if (!start.empty() && absl::StrContains("=+-@", start[0])) cell = absl::StrCat("'", cell);
  // Some spreadsheets also split at semicolons.
  if (!cell.empty() && cell.find_first_of(",\";") == std::string::npos) return cell;
  return absl::StrCat("\"", absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
}

std::string JsonText(absl::string_view text) {
  return nlohmann::json(ValidUtf8(text)).dump(-1, ' ', /*ensure_ascii=*/true);
}

std::string JsonValue(SqlResult::Type type, const std::string& cell) {
  if (type == SqlResult::Type::kText) return JsonText(cell);
  // JSON has no infinity and no NaN.
  if (type != SqlResult::Type::kJson) return nlohmann::json::accept(cell) ? cell : "null";
  const auto value = nlohmann::ordered_json::parse(cell, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? JsonText(cell) : value.dump(-1, ' ', /*ensure_ascii=*/true);
}

}  // namespace

std::string FormatCsv(const SqlResult& result) {
  std::string csv;
  for (const SqlResult::Column& column : result.columns) {
    absl::StrAppend(&csv, csv.empty() ? "" : ",", CsvText(column.name));
  }
  for (const auto& row : result.rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      csv += i == 0 ? '\n' : ',';
      if (row[i])
        csv += result.columns[i].type == SqlResult::Type::kNumber ? *row[i] : CsvText(*row[i]);
    }
  }
  return csv + "\n";
}

std::string FormatJson(const SqlResult& result) {
  std::vector<std::string> keys;
  for (const SqlResult::Column& column : result.columns) {
    // Equal keys would hide each other.
    std::string key = JsonText(column.name);
    for (int n = 1; std::ranges::count(keys, key) != 0; ++n)
      key = JsonText(absl::StrCat(column.name, "_", n));
    keys.push_back(key);
  }
  std::string json = "[";
  for (const auto& row : result.rows) {
    json += json.size() == 1 ? "\n{" : ",\n{";
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&json, i == 0 ? "" : ", ", keys[i], ": ",
                      row[i] ? JsonValue(result.columns[i].type, *row[i]) : "null");
    }
    json += '}';
  }
  return json + (result.rows.empty() ? "]\n" : "\n]\n");
}

std::string FormatJsonRows(const SqlResult& result) {
  std::string json = "[";
  for (const auto& row : result.rows) {
    json += json.size() == 1 ? "[" : ",[";
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&json, i == 0 ? "" : ",",
                      row[i] ? JsonValue(result.columns[i].type, *row[i]) : "null");
    }
    json += ']';
  }
  return json + "]";
}

}  // namespace wideprof::fleet
