// An in-memory DuckDB, which reads and writes Parquet files. Any number of threads may use one.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "userspace/fleet/duck/chunk.h"

namespace wideprof::fleet {

// 'it''s'
std::string SqlText(absl::string_view text);
// A table of those files, for a FROM clause. There must be at least one.
std::string SqlFiles(absl::Span<const std::string> paths);

enum class ColumnType { kInt, kBigInt, kReal, kBool, kText, kTime, kLabels, kTexts };
absl::string_view SqlTypeOf(ColumnType type);

class LogicalType {
 public:
  explicit LogicalType(duckdb_type type);
  explicit LogicalType(ColumnType type);
  LogicalType(const LogicalType&) = delete;
  ~LogicalType();
  duckdb_logical_type get() const { return type_; }

 private:
  duckdb_logical_type type_;
};

struct Column {
  const char* name;
  ColumnType type;
};

// Rows in memory, for a FROM clause.
class RowSource {
 public:
  // Called for each row in order.
  using Fill = absl::FunctionRef<void(size_t row, RowWriter&)>;

  // Both must outlive this.
  RowSource(absl::Span<const Column> columns, size_t rows, Fill fill)
      : columns_(columns), rows_(rows), fill_(fill) {}
  std::string Sql();

 private:
  friend class Database;
  static void Bind(duckdb_bind_info info);
  static void Produce(duckdb_function_info info, duckdb_data_chunk output);

  absl::Span<const Column> columns_;
  size_t rows_;
  Fill fill_;
  size_t next_row_ = 0;
};

class Connection {
 public:
  explicit Connection(duckdb_database database) { WIDEPROF_DUCK(connect)(database, &connection_); }
  Connection(const Connection&) = delete;
  ~Connection() { WIDEPROF_DUCK(disconnect)(&connection_); }
  duckdb_connection get() const { return connection_; }

 private:
  duckdb_connection connection_ = nullptr;
};

class Database {
 public:
  using Visitor = absl::FunctionRef<void(const Chunk&)>;

  // For SQL that we write. Scan and RowSource pass addresses in it, so never give it a user's.
  static absl::StatusOr<std::unique_ptr<Database>> Open();
  // Without those two.
  static absl::StatusOr<std::unique_ptr<Database>> OpenPlain();
  ~Database();

  Connection Connect() const { return Connection(database_); }

  // Passes on the result's chunks in order, once it is whole.
  absl::Status Run(const std::string& sql, Visitor visit = [](const Chunk&) {}) const;

  // As SELECT `columns` FROM `rest`, but holds no result: `visit` is called from several threads at
  // once, in no order.
  absl::Status Scan(absl::string_view columns, absl::string_view rest, Visitor visit,
                    const std::stop_token& stop = {}) const;

 private:
  Database() = default;

  duckdb_database database_ = nullptr;
};

inline absl::Status Cancelled() { return absl::CancelledError("the query was cancelled"); }

}  // namespace wideprof::fleet
