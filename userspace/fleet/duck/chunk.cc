#include "userspace/fleet/duck/chunk.h"

namespace wideprof::fleet {
namespace {

absl::string_view TextAt(const void* data, size_t row) {
  const auto& text = static_cast<const duckdb_string_t*>(data)[row].value;
  const uint32_t length = text.inlined.length;
  return {length <= sizeof text.inlined.inlined ? text.inlined.inlined : text.pointer.ptr, length};
}

// 0 for a map's keys, 1 for its values.
duckdb_vector PartOfMap(duckdb_vector maps, size_t part) {
  return WIDEPROF_DUCK(struct_vector_get_child)(WIDEPROF_DUCK(list_vector_get_child)(maps), part);
}

}  // namespace

Chunk::Chunk(duckdb_data_chunk chunk, size_t hidden)
    : size_(WIDEPROF_DUCK(data_chunk_get_size)(chunk)) {
  for (size_t i = hidden, end = WIDEPROF_DUCK(data_chunk_get_column_count)(chunk); i < end; ++i) {
    duckdb_vector vector = WIDEPROF_DUCK(data_chunk_get_vector)(chunk, i);
    columns_.push_back({vector, WIDEPROF_DUCK(vector_get_data)(vector),
                        WIDEPROF_DUCK(vector_get_validity)(vector)});
  }
}

absl::string_view Chunk::Text(size_t column, size_t row) const {
  return IsNull(column, row) ? "" : TextAt(columns_[column].data, row);
}

Labels Chunk::Map(size_t column, size_t row) const {
  const duckdb_list_entry list = Column<duckdb_list_entry>(column)[row];
  const void* keys = WIDEPROF_DUCK(vector_get_data)(PartOfMap(columns_[column].vector, 0));
  const void* values = WIDEPROF_DUCK(vector_get_data)(PartOfMap(columns_[column].vector, 1));
  Labels labels;
  for (size_t i = list.offset; i < list.offset + list.length; ++i) {
    labels.emplace(TextAt(keys, i), TextAt(values, i));
  }
  return labels;
}

bool Chunk::IsNull(size_t column, size_t row) const {
  const uint64_t* valid = columns_[column].validity;
  return valid != nullptr && (valid[row / 64] >> row % 64 & 1) == 0;
}

RowWriter::RowWriter(duckdb_data_chunk chunk) {
  for (size_t i = 0, end = WIDEPROF_DUCK(data_chunk_get_column_count)(chunk); i < end; ++i) {
    vectors_.push_back(WIDEPROF_DUCK(data_chunk_get_vector)(chunk, i));
    data_.push_back(WIDEPROF_DUCK(vector_get_data)(vectors_.back()));
  }
}

RowWriter& RowWriter::Text(absl::string_view text) {
  SetText(vectors_[column_++], row_, text);
  return *this;
}

RowWriter& RowWriter::Map(const Labels& labels) {
  duckdb_vector maps = vectors_[column_++];
  size_t item = AddList(maps, row_, labels.size());
  for (const auto& [key, value] : labels) {
    SetText(PartOfMap(maps, 0), item, key);
    SetText(PartOfMap(maps, 1), item++, value);
  }
  return *this;
}

RowWriter& RowWriter::Null() {
  SetNull(vectors_[column_++], row_);
  return *this;
}

void SetNull(duckdb_vector vector, size_t row) {
  WIDEPROF_DUCK(vector_ensure_validity_writable)(vector);
  WIDEPROF_DUCK(validity_set_row_invalid)(WIDEPROF_DUCK(vector_get_validity)(vector), row);
}

size_t AddList(duckdb_vector lists, size_t row, size_t length) {
  const size_t first = WIDEPROF_DUCK(list_vector_get_size)(lists);
  WIDEPROF_DUCK(list_vector_reserve)(lists, first + length);
  WIDEPROF_DUCK(list_vector_set_size)(lists, first + length);
  static_cast<duckdb_list_entry*>(WIDEPROF_DUCK(vector_get_data)(lists))[row] = {first, length};
  return first;
}

void SetText(duckdb_vector texts, size_t row, absl::string_view text) {
  WIDEPROF_DUCK(vector_assign_string_element_len)(texts, row, text.empty() ? "" : text.data(),
                                                  text.size());
}

}  // namespace wideprof::fleet
