// Up to 2,048 rows, as DuckDB hands them over or takes them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/strings/string_view.h"
#include "userspace/fleet/duck/library.h"

namespace wideprof::fleet {

using Labels = std::map<std::string, std::string>;

// For reading. The caller knows each column's type; a TIMESTAMP is an int64_t of microseconds.
class Chunk {
 public:
  // Leaves out the first `hidden` columns.
  explicit Chunk(duckdb_data_chunk chunk, size_t hidden = 0);

  size_t size() const { return size_; }
  template <typename T>
  const T* Column(size_t column) const {
    return static_cast<const T*>(columns_[column].data);
  }
  int32_t Int(size_t column, size_t row) const { return Column<int32_t>(column)[row]; }
  int64_t BigInt(size_t column, size_t row) const { return Column<int64_t>(column)[row]; }
  absl::string_view Text(size_t column, size_t row) const;
  Labels Map(size_t column, size_t row) const;
  bool IsNull(size_t column, size_t row) const;

 private:
  struct Vector {
    duckdb_vector vector;
    void* data;
    const uint64_t* validity;
  };

  size_t size_;
  absl::InlinedVector<Vector, 8> columns_;
};

// Fills a chunk row by row: each Add is for the next column, and must be of its very type.
class RowWriter {
 public:
  explicit RowWriter(duckdb_data_chunk chunk);

  void Start(size_t row) {
    row_ = row;
    column_ = 0;
  }
  RowWriter& Int(int32_t value) { return Put(value); }
  RowWriter& BigInt(int64_t value) { return Put(value); }
  RowWriter& Real(double value) { return Put(value); }
  RowWriter& Bool(bool value) { return Put(value); }
  // Text must be valid UTF-8.
  RowWriter& Text(absl::string_view text);
  RowWriter& Map(const Labels& labels);
  RowWriter& Null();

 private:
  template <typename T>
  RowWriter& Put(T value) {
    static_cast<T*>(data_[column_++])[row_] = value;
    return *this;
  }

  std::vector<duckdb_vector> vectors_;
  std::vector<void*> data_;
  size_t row_ = 0;
  size_t column_ = 0;
};

// Makes room for the list in a row of a LIST or MAP vector, and returns its first item's index.
size_t AddList(duckdb_vector lists, size_t row, size_t length);
void SetNull(duckdb_vector vector, size_t row);
void SetText(duckdb_vector texts, size_t row, absl::string_view text);

}  // namespace wideprof::fleet
