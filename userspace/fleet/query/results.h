// What queries answer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace wideprof::fleet {

struct Amount {
  uint64_t samples = 0;  // taken, which is what the error depends on
  // Weighted, in the event's unit. A double, since a large fleet's week is over 2^64 nanoseconds.
  double value = 0;

  Amount& operator+=(const Amount& other) {
    samples += other.samples;
    value += other.value;
    return *this;
  }
  bool operator==(const Amount&) const = default;
};

struct Row {
  std::vector<std::string> keys;  // each query says which
  int64_t time_unix_ns = 0;       // in a time series, the start of the step
  Amount self;
  Amount total;  // with what it calls, for functions and lines; else the same as `self`
  bool operator==(const Row&) const = default;
};

struct Rows {
  std::string unit;     // empty if nothing is selected
  Amount all;           // the whole selection
  size_t distinct = 0;  // how many rows there are with no limit
  std::vector<Row> rows;
  bool operator==(const Rows&) const = default;
};

struct SelectedProfile {
  // One event. Each Sample is the sum for a process and stack, with no time, CPU or pid.
  Profile profile;
  Amount all;
};

struct StoreContents {
  uint64_t generation = 0;  // grows with each change to the store
  // Of the earliest and the latest sample; both 0 if there is none.
  int64_t first_unix_ns = 0;
  int64_t last_unix_ns = 0;
  std::vector<Event> events;  // names and units
  std::vector<std::string> campaigns;
  std::vector<std::string> label_keys;
};

struct SqlResult {
  enum class Type : uint8_t { kText, kNumber, kBool, kJson };  // kJson: a list, map or struct
  struct Column {
    std::string name;
    Type type = Type::kText;
  };

  std::vector<Column> columns;
  std::vector<std::vector<std::optional<std::string>>> rows;  // absent for NULL
  bool is_cut = false;                                        // there are more than max_rows
};

// With a header line. Text that a spreadsheet would run as a formula gets a leading apostrophe.
std::string FormatCsv(const SqlResult& result);
// An array, with an object for each row.
std::string FormatJson(const SqlResult& result);
// An array, with an array for each row.
std::string FormatJsonRows(const SqlResult& result);

}  // namespace wideprof::fleet
