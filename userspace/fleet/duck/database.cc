#include "userspace/fleet/duck/database.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "userspace/base/parallel.h"

namespace wideprof::fleet {
namespace {

struct ScanState {
  Database::Visitor visit;
  const std::stop_token& stop;
};

std::string SqlAddress(const void* address) {
  return absl::StrCat(reinterpret_cast<uintptr_t>(address), "::UBIGINT");
}

void Visit(duckdb_function_info info, duckdb_data_chunk input, duckdb_vector output) {
  const Chunk chunk(input, 1);
  if (chunk.size() == 0) return;
  const ScanState& scan = **static_cast<ScanState**>(
      WIDEPROF_DUCK(vector_get_data)(WIDEPROF_DUCK(data_chunk_get_vector)(input, 0)));
  if (scan.stop.stop_requested()) return WIDEPROF_DUCK(scalar_function_set_error)(info, "stopped");
  scan.visit(chunk);
  std::fill_n(static_cast<bool*>(WIDEPROF_DUCK(vector_get_data)(output)), chunk.size(), true);
}

void AddVisitFunction(const Connection& connection) {
  duckdb_scalar_function function = WIDEPROF_DUCK(create_scalar_function)();
  WIDEPROF_DUCK(scalar_function_set_name)(function, "wideprof_visit");
  WIDEPROF_DUCK(scalar_function_add_parameter)(function, LogicalType(DUCKDB_TYPE_UBIGINT).get());
  WIDEPROF_DUCK(scalar_function_set_varargs)(function, LogicalType(DUCKDB_TYPE_ANY).get());
  WIDEPROF_DUCK(scalar_function_set_return_type)(function, LogicalType(DUCKDB_TYPE_BOOLEAN).get());
  WIDEPROF_DUCK(scalar_function_set_special_handling)(function);
  WIDEPROF_DUCK(scalar_function_set_volatile)(function);
  WIDEPROF_DUCK(scalar_function_set_function)(function, Visit);
  WIDEPROF_DUCK(register_scalar_function)(connection.get(), function);
  WIDEPROF_DUCK(destroy_scalar_function)(&function);
}

}  // namespace

LogicalType::LogicalType(duckdb_type type) : type_(WIDEPROF_DUCK(create_logical_type)(type)) {}

LogicalType::LogicalType(ColumnType type) {
  constexpr duckdb_type kTypes[] = {DUCKDB_TYPE_INTEGER, DUCKDB_TYPE_BIGINT,
                                    DUCKDB_TYPE_DOUBLE,  DUCKDB_TYPE_BOOLEAN,
                                    DUCKDB_TYPE_VARCHAR, DUCKDB_TYPE_TIMESTAMP};
  const LogicalType text(DUCKDB_TYPE_VARCHAR);
  if (type == ColumnType::kLabels) {
    type_ = WIDEPROF_DUCK(create_map_type)(text.get(), text.get());
  } else if (type == ColumnType::kTexts) {
    type_ = WIDEPROF_DUCK(create_list_type)(text.get());
  } else {
    type_ = WIDEPROF_DUCK(create_logical_type)(kTypes[static_cast<int>(type)]);
  }
}

LogicalType::~LogicalType() { WIDEPROF_DUCK(destroy_logical_type)(&type_); }

std::string SqlText(absl::string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "''"}}), "'");
}

std::string SqlFiles(absl::Span<const std::string> paths) {
  const auto add = [](std::string* list, const std::string& path) {
    // Each is a pattern to DuckDB.
    *list += SqlText(absl::StrReplaceAll(path, {{"[", "[[]"}, {"*", "[*]"}, {"?", "[?]"}}));
  };
  return absl::StrCat("read_parquet([", absl::StrJoin(paths, ", ", add),
                      "], hive_partitioning = false)");
}

absl::string_view SqlTypeOf(ColumnType type) {
  constexpr absl::string_view kNames[] = {
      "INTEGER",  "BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR", "TIMESTAMP", "MAP(VARCHAR, VARCHAR)",
      "VARCHAR[]"};
  return kNames[static_cast<int>(type)];
}

std::string RowSource::Sql() { return absl::StrCat("wideprof_rows(", SqlAddress(this), ")"); }

void RowSource::Bind(duckdb_bind_info info) {
  duckdb_value address = WIDEPROF_DUCK(bind_get_parameter)(info, 0);
  auto* source = reinterpret_cast<RowSource*>(WIDEPROF_DUCK(get_uint64)(address));
  WIDEPROF_DUCK(destroy_value)(&address);
  for (const Column& column : source->columns_) {
    WIDEPROF_DUCK(bind_add_result_column)(info, column.name, LogicalType(column.type).get());
  }
  WIDEPROF_DUCK(bind_set_bind_data)(info, source, nullptr);
}

void RowSource::Produce(duckdb_function_info info, duckdb_data_chunk output) {
  auto& source = *static_cast<RowSource*>(WIDEPROF_DUCK(function_get_bind_data)(info));
  const size_t rows = std::min(WIDEPROF_DUCK(vector_size)(), source.rows_ - source.next_row_);
  RowWriter writer(output);
  for (size_t row = 0; row < rows; ++row) {
    writer.Start(row);
    source.fill_(source.next_row_++, writer);
  }
  WIDEPROF_DUCK(data_chunk_set_size)(output, rows);
}

absl::StatusOr<std::unique_ptr<Database>> Database::OpenPlain() {
  RETURN_IF_ERROR(LoadDuckDb().status());
  duckdb_config config = nullptr;
  WIDEPROF_DUCK(create_config)(&config);
  const absl::Cleanup free_config = [&] { WIDEPROF_DUCK(destroy_config)(&config); };
  for (const char* off : {"autoinstall_known_extensions", "autoload_known_extensions",
                          "enable_external_file_cache"}) {
    WIDEPROF_DUCK(set_config)(config, off, "false");
  }
  WIDEPROF_DUCK(set_config)(config, "temp_directory", "");
  WIDEPROF_DUCK(set_config)(config, "threads", absl::StrCat(UsableCpus()).c_str());
  std::unique_ptr<Database> database(new Database);
  char* error = nullptr;
  if (WIDEPROF_DUCK(open_ext)(nullptr, &database->database_, config, &error) == DuckDBSuccess) {
    return database;
  }
  const absl::Cleanup free_error = [&] { WIDEPROF_DUCK(free)(error); };
  return absl::InternalError(absl::StrCat("can't start DuckDB: ", error));
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open() {
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database, OpenPlain());
  const Connection connection = database->Connect();
  AddVisitFunction(connection);
  duckdb_table_function function = WIDEPROF_DUCK(create_table_function)();
  WIDEPROF_DUCK(table_function_set_name)(function, "wideprof_rows");
  WIDEPROF_DUCK(table_function_add_parameter)(function, LogicalType(DUCKDB_TYPE_UBIGINT).get());
  WIDEPROF_DUCK(table_function_set_bind)(function, RowSource::Bind);
  WIDEPROF_DUCK(table_function_set_init)(function, [](duckdb_init_info) {});
  WIDEPROF_DUCK(table_function_set_function)(function, RowSource::Produce);
  WIDEPROF_DUCK(register_table_function)(connection.get(), function);
  WIDEPROF_DUCK(destroy_table_function)(&function);
  return database;
}

Database::~Database() { WIDEPROF_DUCK(close)(&database_); }

absl::Status Database::Run(const std::string& sql, Visitor visit) const {
  const Connection connection = Connect();
  duckdb_result result;
  const duckdb_state state = WIDEPROF_DUCK(query)(connection.get(), sql.c_str(), &result);
  const absl::Cleanup destroy = [&] { WIDEPROF_DUCK(destroy_result)(&result); };
  if (state != DuckDBSuccess) return absl::UnavailableError(WIDEPROF_DUCK(result_error)(&result));
  while (duckdb_data_chunk chunk = WIDEPROF_DUCK(fetch_chunk)(result)) {
    visit(Chunk(chunk));
    WIDEPROF_DUCK(destroy_data_chunk)(&chunk);
  }
  return absl::OkStatus();
}

absl::Status Database::Scan(absl::string_view columns, absl::string_view rest, Visitor visit,
                            const std::stop_token& stop) const {
  const ScanState state = {visit, stop};
  const absl::Status status = Run(absl::StrCat("SELECT count(wideprof_visit(", SqlAddress(&state),
                                               ", ", columns, ")) FROM ", rest));
  return stop.stop_requested() ? Cancelled() : status;
}

}  // namespace wideprof::fleet
