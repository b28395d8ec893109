// Lays out results for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "userspace/analysis/ratios.h"
#include "userspace/analysis/summary.h"
#include "userspace/base/status.h"
#include "userspace/base/units.h"

namespace wideprof {

struct TableColumn {
  std::string title;
  bool is_number = false;  // aligned right, and never cut
};

// Cells may hold any bytes. If stdout is a terminal, the widest text is cut so that lines fit it.
std::string FormatTable(const std::vector<TableColumn>& columns,
                        std::vector<std::vector<std::string>> rows);

// The value of -n. "all" is SIZE_MAX.
absl::StatusOr<size_t> ParseRowLimit(absl::string_view text);

// The line under a table that -n has cut; empty for 0.
std::string FormatRowsLeftOut(size_t rows);

// "12.3%". Only all is "100.0%", and only nothing is "0.0%".
std::string FormatPercent(double share);

// A sum of weights: "1.20 s", "4.10 MB" or "1,234".
std::string FormatWeight(uint64_t weight, absl::string_view unit);

// "1.20 s of CPU time in 119 samples".
std::string FormatSize(const Event& event, const EventSummary& size);

// "CPI", "CPI on cpu_atom".
std::string TitleOfRatio(const Ratio& ratio);
// "1.25", "1.25 ±0.08", "3.10% ±0.42", or "-" if it has no value.
std::string FormatRatio(const Ratio& ratio);
// "CPI 1.25, Cache miss 3.10%".
std::string FormatRatios(const std::vector<Ratio>& ratios);

// "2027-01-01 02:30:00 CET".
std::string FormatLocalTime(int64_t unix_ns);

}  // namespace wideprof
