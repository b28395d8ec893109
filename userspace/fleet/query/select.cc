#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "userspace/base/units.h"
#include "userspace/fleet/query/sql.h"
#include "userspace/fleet/query/sql_text.h"
#include "userspace/fleet/query/stack_names.h"

namespace wideprof::fleet {
namespace {

// DuckDB's message on one line, without its picture of where in the SQL.
absl::Status Explain(absl::string_view message, const SqlLimits& limits) {
  if (absl::StartsWith(message, "Out of Memory") || absl::StrContains(message, "bad_alloc")) {
    return absl::ResourceExhaustedError(absl::StrCat("the query needs over ",
                                                     FormatBytes(limits.memory_bytes),
                                                     " of memory: select or group less"));
  }
  if (absl::StartsWith(message, "Permission Error")) {
    return absl::PermissionDeniedError("SQL can read only the store's tables");
  }
  std::string line(message.substr(0, message.find("\n\nLINE ")));
  if (absl::StartsWith(line, "Catalog Error: Table")) {
    line = absl::StrCat(line.substr(0, line.find('\n')), " SHOW TABLES lists the views");
  }
  std::ranges::replace(line, '\n', ' ');
  return absl::InvalidArgumentError(line);
}

SqlResult::Type TypeOf(duckdb_type type) {
  switch (type) {
    case DUCKDB_TYPE_BOOLEAN:
      return SqlResult::Type::kBool;
    case DUCKDB_TYPE_HUGEINT:
    case DUCKDB_TYPE_UHUGEINT:
    case DUCKDB_TYPE_DECIMAL:
      return SqlResult::Type::kNumber;
    case DUCKDB_TYPE_LIST:
    case DUCKDB_TYPE_ARRAY:
    case DUCKDB_TYPE_MAP:
    case DUCKDB_TYPE_STRUCT:
      return SqlResult::Type::kJson;
    default:
      return type >= DUCKDB_TYPE_TINYINT && type <= DUCKDB_TYPE_DOUBLE ? SqlResult::Type::kNumber
                                                                       : SqlResult::Type::kText;
  }
}

// Checks that it is one SELECT.
absl::StatusOr<std::vector<SqlResult::Column>> ColumnsOf(const Database& database,
                                                         const std::string& sql,
                                                         const SqlLimits& limits) {
  const Connection connection = database.Connect();
  duckdb_prepared_statement statement = nullptr;
  const duckdb_state state = WIDEPROF_DUCK(prepare)(connection.get(), sql.c_str(), &statement);
  const absl::Cleanup destroy = [&] { WIDEPROF_DUCK(destroy_prepare)(&statement); };
  if (state != DuckDBSuccess) {
    const absl::string_view error = WIDEPROF_DUCK(prepare_error)(statement);
    if (!absl::StrContains(error, "multiple statements")) return Explain(error, limits);
  }
  if (state != DuckDBSuccess ||
      WIDEPROF_DUCK(prepared_statement_type)(statement) != DUCKDB_STATEMENT_TYPE_SELECT) {
    return absl::InvalidArgumentError("the store takes one SELECT, and no other statement");
  }
  std::vector<SqlResult::Column> columns;
  for (size_t i = 0; i < WIDEPROF_DUCK(prepared_statement_column_count)(statement); ++i) {
    const char* name = WIDEPROF_DUCK(prepared_statement_column_name)(statement, i);
    columns.push_back({name == nullptr ? "" : name,
                       TypeOf(WIDEPROF_DUCK(prepared_statement_column_type)(statement, i))});
    WIDEPROF_DUCK(free)(const_cast<char*>(name));
  }
  return columns;
}

absl::Status Prepare(const Database& database, const Snapshot& snapshot, const std::string& sql,
                     const SqlLimits& limits) {
  std::vector<View> views = StoredTables(snapshot);
  for (View& view : Views(Dialect::kDuckDb)) views.push_back(std::move(view));
  std::string setup;
  for (const View& view : ViewsNeededBy(sql, views)) {
    absl::StrAppend(&setup, "CREATE VIEW ", view.name, " AS ", view.select, ";\n");
  }
  absl::StrAppend(&setup, "SET memory_limit = '", limits.memory_bytes, "B';\n",
                  "SET allowed_directories = [", SqlText(snapshot.store() + "/tables/"), "];\n",
                  // It would swap the sides of the views' outer joins.
                  "SET disabled_optimizers = 'build_side_probe_side';\n",
                  "SET enable_external_access = false;\nSET lock_configuration = true;");
  return WithContext(database.Run(setup), "can't read the store");
}

}  // namespace

absl::StatusOr<SqlResult> Select(const Snapshot& snapshot, const std::string& users_sql,
                                 const SqlLimits& limits) {
  const std::string sql = QuoteBinary(users_sql);
  StackNames stack_names(snapshot);
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::OpenPlain());
  stack_names.AddTo(*database);
  RETURN_IF_ERROR(Prepare(*database, snapshot, sql, limits));
  SqlResult result;
  ASSIGN_OR_RETURN(result.columns, ColumnsOf(*database, sql, limits));
  std::vector<std::string> texts;
  texts.reserve(result.columns.size());
  for (const SqlResult::Column& column : result.columns) {
    texts.push_back(absl::StrCat(column.type == SqlResult::Type::kJson ? "to_json" : "", "(#",
                                 texts.size() + 1, ")::VARCHAR"));
  }
  size_t bytes = 0;
  const absl::Status status = database->Run(
      absl::StrCat("SELECT ", absl::StrJoin(texts, ", "), " FROM query(", SqlText(sql), ") LIMIT ",
                   std::min<size_t>(limits.max_rows, INT32_MAX) + 1),
      [&](const Chunk& chunk) {
        for (size_t row = 0; row < chunk.size() && bytes <= limits.max_result_bytes; ++row) {
          result.is_cut = result.rows.size() == limits.max_rows;
          if (result.is_cut) return;
          auto& cells = result.rows.emplace_back(texts.size());
          for (size_t i = 0; i < cells.size(); ++i) {
            if (!chunk.IsNull(i, row)) cells[i] = std::string(chunk.Text(i, row));
            bytes += chunk.Text(i, row).size() + 1;
          }
        }
      });
  if (!status.ok()) return Explain(status.message(), limits);
  if (bytes <= limits.max_result_bytes) return result;
  return absl::ResourceExhaustedError(absl::StrCat("the result is over ",
                                                   FormatBytes(limits.max_result_bytes),
                                                   ": select fewer rows or columns"));
}

}  // namespace wideprof::fleet
